// Package meter rewrites a WebAssembly module so that the host can stop it.
//
// Go cannot preempt wazero's native code, so a guest that spins freezes the
// process at the next garbage collection. wazero's WithCloseOnContextDone leaves
// native code at every loop header, which is slow, and misses recursion. A
// metered module instead counts fuel down in a global and calls the host only
// when it runs out. That call lets the collector run, and the host panics in it
// to stop the guest. The package can go once wazero interrupts guests cheaply.
//
// # What is charged
//
// A unit of fuel pays for 16 bytes of code. Control only moves forward through
// a function except by a branch to a loop, so a call runs no more code than the
// function's size plus the distances that it jumps back. Hence:
//
//   - A function's entry charges its whole size. A small function that calls
//     nothing has no entry check: every call site pays for one such function.
//   - A branch to a loop charges the distance back. Charging there, and not at
//     the loop's header, spares a short loop the price of a long function.
//   - Bulk memory and table instructions first charge by their size operand.
//   - Code that runs after a call returns is checked again every few hundred
//     bytes. It was paid for on entry, but a deep recursion could otherwise buy
//     minutes of work on the way down and do it unchecked on the way up.
//
// Three things can still outlast a refill's worth of fuel: one bulk instruction,
// which the memory limit bounds; the return from a recursion, which wazero's
// stack limit bounds; and a host function, which must mind the deadline itself.
//
// # Go guests
//
// The Go compiler makes a function one loop round a br_table, and every jump
// goes through it. Where the bytecode proves that such a jump lands further on,
// it becomes a direct branch, which needs no check (see dispatch).
//
// In a module that names Go as its producer, each function that keeps Go's calling
// convention also gets one address for its whole frame (see fixFrame), and its
// br_table becomes a list of tests. These rewrites come before the charges, so a
// module that only claims to be Go's may go wrong, but is charged like any other.
//
// # Fewer checks and comparisons
//
// In every module, accesses from one address share one of wazero's bounds checks
// (see shareChecks), and a comparison is merged with the negations that follow it
// (see foldComparisons). A call that returns has the same result and leaves the
// same memory. A call that would trap on an access may trap a few instructions
// earlier, so the host must not use an instance's memory after a trap.
//
// # arm64
//
// There, each integer remainder becomes a division, a multiplication and a
// subtraction, because wazero can compile it wrongly (see mustAvoidRemainders).
//
// # Trust
//
// The original is validated, not the result: the counter takes an index that is
// out of range in the original, so no valid module can name it. But this
// package reads the module before wazero does, since wazero's decoder allocates
// whatever a count asks for, and a few bytes could exhaust the host's memory.
// The two must agree on where each instruction starts, or a loop could hide in
// what one takes for an immediate; unknown opcodes and unusual encodings are
// refused for that reason.
//
// wazero's page limit covers neither tables nor function references. So tables
// get a maximum, and ref.func in code, for which wazero's compiler allocates and
// keeps an object each time it runs, becomes a read of a constant global.
package meter
