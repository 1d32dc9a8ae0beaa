// What the host offers. asconfig.json puts `panic` and `randomSeed` in the place of JavaScript's imports.

import { log as hostLog } from "./ferrule_v1";
import { clock_time_get, fd_write, random_get } from "./wasi_snapshot_preview1";

/** The weight of a log line. */
export enum Level {
  Debug,
  Info,
  Warn,
  Error,
}

const scratch: usize = memory.data(16, 8);
const LINE_SIZE: i32 = 4096;
const line: usize = memory.data(LINE_SIZE);

/** Writes a line to the worker's log. */
export function log(level: Level, message: string): void {
  hostLog(level, line, encodeLine(message));
}

/** Returns the milliseconds since 1970-01-01T00:00Z. */
export function now(): i64 {
  clock_time_get(0, 0, scratch);
  return load<i64>(scratch) / 1_000_000;
}

/** Seeds Math.random. */
export function randomSeed(): f64 {
  random_get(scratch, 8);
  return <f64>load<u64>(scratch);
}

/** Is what `throw`, `assert` and a failed check come to. It allocates nothing, as memory may have run out. */
export function panic(message: string | null, file: string | null, row: u32, _column: u32): void {
  writeError(encodeLine("panic: "));
  writeError(encodeLine(message ? message : "abort"));
  if (file) {
    writeError(encodeLine(" at "));
    writeError(encodeLine(file));
    writeError(encodeLine(":"));
    let digits = 1;
    for (let rest = row / 10; rest > 0; rest /= 10) digits++;
    for (let i = digits - 1; i >= 0; i--, row /= 10) store<u8>(line + i, 0x30 + (row % 10));
    writeError(digits);
  }
  unreachable();
}

/** Puts as much of the text into `line` as is sure to fit, and returns its size. */
function encodeLine(text: string): u32 {
  let length = min(text.length, LINE_SIZE);
  if (String.UTF8.byteLength(text) > length) length = min(length, LINE_SIZE / 3);
  return <u32>String.UTF8.encodeUnsafe(changetype<usize>(text), length, line, false, String.UTF8.ErrorMode.REPLACE);
}

function writeError(size: u32): void {
  store<usize>(scratch, line);
  store<u32>(scratch, size, 4);
  fd_write(2, scratch, 1, scratch + 8);
}
