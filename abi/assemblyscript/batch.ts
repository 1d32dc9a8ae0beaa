// Answering a batch. The host is trusted.

import { outcome, Verdict } from "./outcome";
import { Stage } from "./provider";
import { Part, Record, readRecord, writeRecord } from "./record";
import { schemas } from "./schema";
import { Value } from "./value";
import { Reader, Writer } from "./wire";

const FORGET_SCHEMAS: u32 = 1;

/** A stage, and the predicate that says which records it applies to. */
class Step {
  constructor(
    readonly stage: Stage,
    readonly guard: Stage | null,
    readonly negate: bool,
  ) {}
}

export function answerBatch(start: usize, size: usize, stages: Stage[], out: Writer): void {
  const from = new Reader(start + 8);
  if (from.number<u32>() & FORGET_SCHEMAS) schemas.forget();
  const stepCount = from.number<u32>();
  const recordCount = from.number<u32>();
  schemas.read(start + from.number<u32>(), start + size);

  const batch = new Batch(start + 4, out);
  for (let i: u32 = 0; i < stepCount; i++) {
    const stage = stages[from.number<u32>() - 1];
    const guard = from.number<u32>();
    batch.steps.push(new Step(stage, guard ? stages[guard - 1] : null, from.number<u32>() !== 0));
  }

  out.size = 0;
  out.extend(4);
  for (let i: u32 = 0; i < recordCount; i++) {
    store<u32>(start, i);
    batch.answer(readRecord(from));
  }
  store<u32>(out.start, out.size);
  schemas.write(out);
}

class Batch {
  readonly steps: Step[] = [];
  /** Of the record at hand. */
  private results: u32 = 0;

  constructor(
    private readonly stepCursor: usize,
    private readonly out: Writer,
  ) {}

  answer(record: Record): void {
    // Results are written as they come. Any other verdict takes their place.
    const out = this.out;
    const start = out.size;
    store<u8>(out.extend(5), Verdict.Replaced);
    this.results = 0;
    this.run(record, 0, Part.None);

    if (outcome.failed || this.results === 0) {
      out.size = start;
      out.number<u8>(<u8>(outcome.failed ? outcome.verdict : Verdict.Dropped));
      out.number<u32>(load<u32>(this.stepCursor));
      if (outcome.failed) out.value(Value.string(outcome.message));
      outcome.verdict = Verdict.Replaced;
      outcome.emitted.length = 0;
    } else if (this.results === 1 && load<u8>(out.start + start, 5) === Part.None) {
      out.size = start;
      out.number<u8>(<u8>Verdict.Unchanged);
    } else {
      store<u32>(out.start + start, this.results, 1);
    }
  }

  /** Takes a record through the steps from the given one on, and writes what comes out. */
  private run(record: Record, from: i32, written: Part): void {
    for (let i = from; i < this.steps.length; i++) {
      store<u32>(this.stepCursor, i);
      const step = this.steps[i];
      const guard = step.guard;
      const skipped = guard !== null && call(guard, record) === step.negate;
      if (outcome.failed) return;
      if (skipped) continue;

      const keep = call(step.stage, record);
      written |= step.stage.writes;
      if (outcome.failed) return;
      if (!keep || outcome.emitted.length > 0) {
        const results = outcome.emitted.splice(0);
        if (keep) results.unshift(record);
        for (let j = 0; j < results.length && !outcome.failed; j++) this.run(results[j], i + 1, written);
        return;
      }
    }
    writeRecord(record, written, this.out);
    this.results++;
  }
}

function call(stage: Stage, record: Record): bool {
  const holds = stage.run(record);
  if (outcome.verdict !== Verdict.Dropped) return holds;
  outcome.verdict = Verdict.Replaced;
  return false;
}
