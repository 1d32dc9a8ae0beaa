// What a stage says of the record at hand. AssemblyScript cannot catch, so none of these throws.

import { Record } from "./record";

export enum Verdict {
  Unchanged,
  Replaced,
  Dropped,
  Failed,
  FailedForNow,
}

class Outcome {
  verdict: Verdict = Verdict.Replaced;
  message: string = "";
  emitted: Record[] = [];

  get failed(): bool {
    return this.verdict >= Verdict.Failed;
  }

  /** The first failure stands, whatever the stage does after it. */
  decide(verdict: Verdict, message: string): void {
    if (this.failed) return;
    this.verdict = verdict;
    this.message = message;
  }
}

export const outcome: Outcome = new Outcome();

/** Drops the record, which is no failure. What it has emitted goes on. */
export function drop(): void {
  outcome.decide(Verdict.Dropped, "");
}

/** Fails this record alone. */
export function fail(message: string): void {
  outcome.decide(Verdict.Failed, message);
}

/** Has the host try the record again, for as long as errors.retry.timeout allows. */
export function retry(message: string): void {
  outcome.decide(Verdict.FailedForNow, message);
}

/** Adds a copy of a record as a result after the one at hand. Each result goes through the later stages. */
export function emit(record: Record): void {
  outcome.emitted.push(record.clone());
}
