//! Sinks, which turn records into HTTP requests.

use crate::judge::{self, Judge};
use crate::provider::Purpose;
use crate::{origin, Form, Judgement, Parts, Record, Request, Response, Result, Stage, ValueBuf};

type Encode = dyn FnMut(&Record) -> Result<Request>;

/// Turns records into HTTP requests, which the host sends.
/// Return its [`stage`](Sink::stage) from a [`Provider::sink`](crate::Provider::sink).
pub struct Sink {
    encode: Box<Encode>,
    reads: Parts,
    form: Form,
    batch: Batch,
    judge: Option<Box<Judge>>,
    reads_json: bool,
}

impl Sink {
    /// Makes a sink of the function that returns the request for one record. An error fails that record alone, and
    /// [`Error::Drop`](crate::Error::Drop) skips it.
    pub fn new(encode: impl FnMut(&Record) -> Result<Request> + 'static) -> Self {
        Sink {
            encode: Box::new(encode),
            reads: Parts::ALL,
            form: Form::Value,
            batch: Batch::new(0),
            judge: None,
            reads_json: false,
        }
    }

    /// Names the parts of a record that it uses. Otherwise it gets them all.
    pub fn reads(self, reads: Parts) -> Self {
        Sink { reads, ..self }
    }

    /// Asks for the key and the value in another form than [`Form::Value`].
    pub fn form(self, form: Form) -> Self {
        Sink { form, ..self }
    }

    /// Lets the host join requests.
    pub fn batch(self, batch: Batch) -> Self {
        Sink { batch, ..self }
    }

    /// Has `judge` see each response, with a judgement for each record of the request. Those start as
    /// [`Outcome::of`](crate::Outcome::of) the status, and `judge` changes the ones that it knows better.
    /// It runs in another instance than the function that makes the requests.
    pub fn judge(self, judge: impl FnMut(&Response, &mut [Judgement]) + 'static) -> Self {
        Sink { judge: Some(Box::new(judge)), ..self }
    }

    /// Has the host parse each response into [`Response::document`], for the judge.
    pub fn reads_json(self) -> Self {
        Sink { reads_json: true, ..self }
    }

    /// Returns the sink as a stage.
    pub fn stage(self) -> Stage {
        let Sink { mut encode, reads, form, batch, judge, reads_json } = self;
        let mut stage = Stage::apply(move |record| {
            origin::take_from(record);
            record.value = encode(record)?.encode().into();
            Ok(())
        });
        stage.purpose = Purpose::Sink;
        stage.traits = Some(batch.0.with("judges", judge.is_some()).with("reads_json", reads_json));
        if let Some(mut judge) = judge {
            stage.call = Some(Box::new(move |question| judge::answer(&mut judge, question)));
        }
        stage.reads(reads).writes(Parts::VALUE).form(form)
    }
}

/// Says how the bodies of neighbouring requests make one body. The host joins only requests that have a body, and that
/// have the same method, URL and headers. It also puts the prefix and the suffix round a body that is alone.
#[derive(Clone, Debug)]
pub struct Batch(ValueBuf);

impl Batch {
    /// Allows that many bodies in one request. 0 turns batches off.
    pub fn new(max_records: u32) -> Self {
        Self(ValueBuf::map([("max_records", i64::from(max_records))]))
    }

    /// Gives the size that a request's body keeps to, unless one record's is larger. The default is 4 MiB.
    pub fn max_bytes(self, max_bytes: u32) -> Self {
        Self(self.0.with("max_bytes", i64::from(max_bytes)))
    }

    /// Gives what goes before the bodies.
    pub fn prefix(self, prefix: &str) -> Self {
        Self(self.0.with("prefix", prefix))
    }

    /// Gives what goes between the bodies.
    pub fn separator(self, separator: &str) -> Self {
        Self(self.0.with("separator", separator))
    }

    /// Gives what goes after the bodies.
    pub fn suffix(self, suffix: &str) -> Self {
        Self(self.0.with("suffix", suffix))
    }
}
