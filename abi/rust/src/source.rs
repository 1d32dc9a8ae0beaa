//! Sources, which turn HTTP responses into records.

use std::time::Duration;

use crate::provider::Purpose;
use crate::{Error, Header, Parts, Record, Request, Response, Result, Stage, Value, ValueBuf};

type Next = dyn FnMut(&Value) -> Result<Poll>;
type Parse = dyn FnMut(&Value, &Response) -> Result<Page>;

/// Makes records of HTTP responses, which the host fetches.
/// Return its [`stage`](Source::stage) from a [`Provider::source`](crate::Provider::source).
pub struct Source {
    next: Box<Next>,
    parse: Box<Parse>,
    reads_json: bool,
    statuses: Vec<u16>,
}

impl Source {
    /// Makes a source. `next` gets the offset, and says what to fetch. `parse` gets the same offset, and the response.
    ///
    /// The offset is a map of JSON's types, and is null at the first start. Keep all that a restart needs in it, the
    /// page's cursor too. An error from either function fails the task, unless it is [`Error::Retry`]. The host then
    /// asks again with the same offset.
    pub fn new(
        next: impl FnMut(&Value) -> Result<Poll> + 'static,
        parse: impl FnMut(&Value, &Response) -> Result<Page> + 'static,
    ) -> Self {
        Source { next: Box::new(next), parse: Box::new(parse), reads_json: false, statuses: Vec::new() }
    }

    /// Has the host parse each response into [`Response::document`].
    pub fn reads_json(self) -> Self {
        Source { reads_json: true, ..self }
    }

    /// Names the statuses that `parse` takes besides 200 to 299. Of the others, 408, 429 and 5xx are temporary, and
    /// the rest fail the task.
    pub fn statuses(self, statuses: impl IntoIterator<Item = u16>) -> Self {
        Source { statuses: statuses.into_iter().collect(), ..self }
    }

    /// Returns the source as a stage.
    pub fn stage(mut self) -> Stage {
        let statuses = ValueBuf::array(self.statuses.iter().map(|&status| i32::from(status)));
        let mut stage = Stage::apply(|_| unreachable!("the host gives a source no batch"));
        stage.purpose = Purpose::Source;
        stage.traits = Some(ValueBuf::map([("statuses", statuses)]).with("reads_json", self.reads_json));
        stage.call = Some(Box::new(move |question| self.answer(question).unwrap_or_else(encode_error)));
        stage
    }

    fn answer(&mut self, question: &Value) -> Result<ValueBuf> {
        let offset = question.field("offset");
        if question.field("call").as_str() == Some("parse") {
            let response = Response::decode(question.field("response"));
            return (self.parse)(offset, &response).map(Page::encode);
        }
        (self.next)(offset).map(Poll::encode)
    }
}

fn encode_error(error: Error) -> ValueBuf {
    let (message, is_temporary) = match error {
        Error::Fail(message) => (message, false),
        Error::Retry(message) => (message, true),
        Error::Drop => ("a source has no record to drop; return a page with no entries instead".to_owned(), false),
    };
    ValueBuf::map([("error", message)]).with("temporary", is_temporary)
}

/// Rounds up, so that a short wait does not become none.
fn millis(wait: Duration) -> i64 {
    wait.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i64::MAX)
}

/// What a source wants next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Poll {
    /// The host sends this request, and gives its response to `parse`.
    Request(Request),
    /// The host waits this long, and at least a millisecond, before it asks again.
    Wait(Duration),
}

impl Poll {
    fn encode(self) -> ValueBuf {
        match self {
            Poll::Request(request) => ValueBuf::map([("request", request.encode())]),
            Poll::Wait(wait) => ValueBuf::map([("wait_ms", millis(wait).max(1))]),
        }
    }
}

/// What a source makes of one response.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// The records, in order.
    pub entries: Vec<Entry>,
    /// A map that says how to resume after the whole page. Without it, the last entry that has an offset says.
    pub offset: Option<ValueBuf>,
    /// How long the host waits before it asks for the next request.
    pub wait: Duration,
}

impl Page {
    fn encode(self) -> ValueBuf {
        ValueBuf::map([
            ("entries", ValueBuf::array(self.entries.into_iter().map(Entry::encode))),
            ("offset", self.offset.into()),
            ("wait_ms", millis(self.wait).into()),
        ])
    }
}

/// One record of a page. Its key, value and headers have no schema.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Entry {
    pub topic: String,
    pub key: ValueBuf,
    pub value: ValueBuf,
    pub headers: Vec<Header<'static>>,
    /// Milliseconds since 1970-01-01T00:00Z. Without one above 0, the record gets the time at which it is written.
    pub timestamp: Option<i64>,
    /// A map that says how to resume after this record. Without it, a restart may fetch the page again.
    pub offset: Option<ValueBuf>,
    /// Why an item makes no record. The item goes to `errors.tolerance`, and the value is its dead letter.
    pub error: Option<String>,
}

impl Entry {
    /// Makes an entry that has only a topic and a value.
    pub fn new(topic: impl Into<String>, value: impl Into<ValueBuf>) -> Self {
        Entry {
            topic: topic.into(),
            key: Value::NULL.into(),
            value: value.into(),
            headers: Vec::new(),
            timestamp: None,
            offset: None,
            error: None,
        }
    }

    /// Makes the entry for an item that makes no record.
    pub fn failed(item: impl Into<ValueBuf>, why: impl ToString) -> Self {
        Entry { error: Some(why.to_string()), ..Self::new("", item) }
    }

    fn encode(self) -> ValueBuf {
        let record = Record {
            topic: self.topic.into(),
            timestamp: self.timestamp,
            key: self.key.into(),
            value: self.value.into(),
            headers: self.headers,
            ..Record::default()
        };
        let mut bytes = Vec::new();
        record.write(Parts::ALL, &mut bytes);
        // The host takes an empty error for none.
        let error = self.error.map(|why| if why.is_empty() { "the item makes no record".to_owned() } else { why });
        ValueBuf::map([
            ("record", ValueBuf::from(bytes.as_slice())),
            ("offset", self.offset.into()),
            ("error", error.into()),
        ])
    }
}
