//! Judging what a response means for each record of a sink's request.

use crate::{Response, Value, ValueBuf};

pub(crate) type Judge = dyn FnMut(&Response, &mut [Judgement]);

/// What a response means for one record of a sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The server has the record.
    Done,
    /// The server will never take the record, so it goes to `errors.tolerance`.
    Refused,
    /// The record is sent again.
    Temporary,
    /// The task fails.
    Fatal,
}

impl Outcome {
    /// Returns what a status means, unless a sink judges otherwise.
    pub fn of(status: u16) -> Self {
        match status {
            200..=299 => Outcome::Done,
            408 | 429 | 500.. => Outcome::Temporary,
            ..=399 | 401 | 403 | 407 => Outcome::Fatal,
            _ => Outcome::Refused,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Outcome::Done => "done",
            Outcome::Refused => "refused",
            Outcome::Temporary => "temporary",
            Outcome::Fatal => "fatal",
        }
    }

    fn decode(name: &Value) -> Self {
        let all = [Outcome::Done, Outcome::Refused, Outcome::Temporary, Outcome::Fatal];
        all.into_iter().find(|outcome| name.as_str() == Some(outcome.name())).expect("the host names an outcome")
    }
}

/// One record's outcome.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    /// What becomes of the record.
    pub outcome: Outcome,
    /// Why the record is not done. It goes into logs, so it must not quote the record.
    pub message: String,
    /// The host sets this. It is false only if the record has never been sent before.
    pub may_repeat: bool,
    /// The host sets this too, if only an earlier task may have sent the record. Such a task has sent nothing
    /// of the record's partition from this offset on. Otherwise it is 0.
    pub sent_below: i64,
}

/// Answers the host's question with the judgements that differ from the status's.
pub(crate) fn answer(judge: &mut Judge, question: &Value) -> ValueBuf {
    let by_status = Outcome::decode(question.field("outcome"));
    let repeats = question.field("repeats").as_bytes().unwrap_or_default();
    let mut judgements: Vec<_> = repeats
        .iter()
        .zip(question.field("sent_below").items())
        .map(|(&repeats, offset)| Judgement {
            outcome: by_status,
            message: String::new(),
            may_repeat: repeats != 0,
            sent_below: offset.as_i64().unwrap_or_default(),
        })
        .collect();
    judge(&Response::decode(question.field("response")), &mut judgements);

    let mut changed = Vec::new();
    for (record, judgement) in (0i32..).zip(&judgements) {
        if judgement.outcome != by_status || !judgement.message.is_empty() {
            let change = ValueBuf::map([("outcome", judgement.outcome.name()), ("message", &judgement.message)]);
            changed.push(change.with("record", record));
        }
    }
    ValueBuf::map([("judgements", ValueBuf::array(changed))])
}
