//! Answering a batch. The host is trusted, so a malformed one panics.

use crate::schema::{Schemas, SCHEMAS};
use crate::value::{Kind, Reader};
use crate::value_buf::write_sized;
use crate::{lookup, Error, LookupError, Parts, Record, Result, Stage};

const FORGET_SCHEMAS: u32 = 1;

const UNCHANGED: u8 = 0;
const REPLACED: u8 = 1;
const DROPPED: u8 = 2;
const FAILED: u8 = 3;
const FAILED_FOR_NOW: u8 = 4;
const WAITING: u8 = 5;

struct Step {
    stage: usize,
    guard: Option<usize>,
    negate: bool,
}

struct Batch<'a> {
    stages: &'a mut [Stage],
    steps: &'a [Step],
    step_cursor: &'a mut [u8; 4],
    out: &'a mut Vec<u8>,
    /// Of the record in progress.
    results: u32,
}

pub(crate) fn process(batch: &mut [u8], stages: &mut [Stage], out: &mut Vec<u8>) {
    let (record_cursor, batch) = batch.split_first_chunk_mut().expect("a batch has a head");
    let (step_cursor, batch) = batch.split_first_chunk_mut().expect("a batch has a head");
    let mut from = Reader(batch);
    let [flags, step_count, record_count, schemas_at] = [(); 4].map(|()| from.word());
    if flags & FORGET_SCHEMAS != 0 {
        SCHEMAS.set(Schemas::default());
    }
    SCHEMAS.with_borrow_mut(|schemas| schemas.read(&batch[schemas_at as usize - 8..]));
    let steps: Vec<_> = (0..step_count)
        .map(|_| [(); 3].map(|()| from.word() as usize))
        .map(|[stage, guard, negate]| Step { stage: stage - 1, guard: guard.checked_sub(1), negate: negate != 0 })
        .collect();

    out.clear();
    out.extend([0; 4]);
    let mut batch = Batch { stages, steps: &steps, step_cursor, out, results: 0 };
    for i in 0..record_count {
        set_cursor(record_cursor, i);
        batch.answer(&mut Record::read(&mut from));
    }
    let schemas_at = out.len() as u32;
    out[..4].copy_from_slice(&schemas_at.to_le_bytes());
    SCHEMAS.with_borrow_mut(|schemas| schemas.write(out));
}

fn set_cursor(cursor: &mut [u8; 4], at: u32) {
    *cursor = at.to_le_bytes();
    // The host reads it after a crash, which the compiler cannot know.
    std::hint::black_box(cursor);
}

impl Batch<'_> {
    fn answer(&mut self, record: &mut Record) {
        // Results are written as they come. Any other verdict takes their place.
        let start = self.out.len();
        self.out.extend([REPLACED, 0, 0, 0, 0]);
        self.results = 0;
        let (verdict, message) = match self.run(record, 0, Parts::default()) {
            _ if lookup::take_waiting() => (WAITING, None),
            Err(Error::Fail(message)) => (FAILED, Some(message)),
            Err(Error::Retry(message)) => (FAILED_FOR_NOW, Some(message)),
            _ if self.results == 0 => (DROPPED, None),
            _ if self.results == 1 && self.out[start + 5] == 0 => (UNCHANGED, None), // with no part written
            _ => return self.out[start + 1..start + 5].copy_from_slice(&self.results.to_le_bytes()),
        };
        self.out.truncate(start);
        self.out.push(verdict);
        if verdict != UNCHANGED {
            self.out.extend(*self.step_cursor);
        }
        if let Some(message) = message {
            write_sized(self.out, Kind::String, message.as_bytes());
        }
    }

    /// Takes a record through the steps from the given one on, and writes what comes out.
    fn run(&mut self, record: &mut Record, from: usize, mut written: Parts) -> Result {
        for (i, step) in self.steps.iter().enumerate().skip(from) {
            set_cursor(self.step_cursor, i as u32);
            if let Some(guard) = step.guard {
                if self.call(guard, record)? == step.negate {
                    continue;
                }
            }
            let keep = self.call(step.stage, record)?;
            written = written | self.stages[step.stage].writes;
            if !keep || !record.emitted.is_empty() {
                let mut emitted = std::mem::take(&mut record.emitted);
                let mut results = keep.then_some(record).into_iter().chain(&mut emitted);
                return results.try_for_each(|result| self.run(result, i + 1, written));
            }
        }
        record.write(written, self.out);
        self.results += 1;
        Ok(())
    }

    fn call(&mut self, stage: usize, record: &mut Record) -> Result<bool> {
        match (self.stages[stage].run)(record) {
            // The stage may have ignored its lookup's error. No later step may see what it has made without the answer.
            _ if lookup::is_waiting() => Err(LookupError::Waiting.into()),
            Err(Error::Drop) => Ok(false),
            result => result,
        }
    }
}
