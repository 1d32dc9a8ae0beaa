//go:build ruleguard

// Package lintrules holds the project's own lint rules. gocritic's ruleguard check reads this file; see .golangci.yml.
package lintrules

import "github.com/quasilyte/go-ruleguard/dsl"

// assignmentInInit reports an assignment in the init statement of an if or switch. A := declaration is allowed.
// gocritic's initClause check reports the other kinds of statement, except in a type switch.
func assignmentInInit(m dsl.Matcher) {
	// The body of an if or switch is a block, so an assignment that is its direct child is the init statement.
	m.Match(
		`$*_ = $*_`,
		`$_ += $_`, `$_ -= $_`, `$_ *= $_`, `$_ /= $_`, `$_ %= $_`,
		`$_ &= $_`, `$_ |= $_`, `$_ ^= $_`, `$_ &^= $_`, `$_ <<= $_`, `$_ >>= $_`,
	).
		Where(m["$$"].Node.Parent().Is("IfStmt") || m["$$"].Node.Parent().Is("SwitchStmt") || m["$$"].Node.Parent().Is("TypeSwitchStmt")).
		Report("move this assignment out of the if or switch, to a line of its own")
}

// statementInTypeSwitchInit does the work of initClause for type switches.
func statementInTypeSwitchInit(m dsl.Matcher) {
	m.Match(`switch $init; $_.(type) { $*_ }`, `switch $init; $_ := $_.(type) { $*_ }`).
		Where(!m["init"].Node.Is("AssignStmt")).
		Report("move $init out of the switch, to a line of its own")
}
