//! Looking keys up in a topic or an HTTP API that the connector's config names.

use std::cell::{Cell, RefCell};
use std::fmt;

use crate::schema::SCHEMAS;
use crate::value::Reader;
use crate::{host, Data, Record, Value, ValueBuf};

/// The first byte of the host's answer is one of these, or says that the lookup has failed.
const ANSWERED: u8 = 0;
const WAITING: u8 = 1;

thread_local! {
    /// The names of the lookups of the stage that is being made. It is none at any other time.
    static ADDED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
    /// Says that a lookup has had no answer yet for the record in progress.
    static IS_WAITING: Cell<bool> = const { Cell::new(false) };
}

/// One of the lookups that a connector's config lists under `lookups`.
///
/// A stage that has one may see a record more than once, and may see a later record in between.
#[derive(Clone, Debug)]
pub struct Lookup {
    name: String,
    /// The size of a recent answer, and so about as much room as the next one needs.
    size: Cell<usize>,
}

impl Lookup {
    /// Returns the lookup of that name. The host refuses the config if it has no such lookup.
    /// Call it while the stage is made; in WebAssembly it panics at any other time.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        ADDED.with_borrow_mut(|added| match added {
            Some(names) => names.push(name.clone()),
            None if cfg!(target_arch = "wasm32") => panic!("a lookup can be added only while its stage is made"),
            None => {}
        });
        Lookup { name, size: Cell::new(0) }
    }

    /// Returns what the lookup has for a key, which is null if it has nothing. It never waits; see
    /// [`LookupError::Waiting`]. Like the record's own data, the answer lasts as long as the record in progress.
    ///
    /// The null for a key that a topic lacks has the schema of the topic's latest row, which need not be optional.
    pub fn get<'a>(&self, _record: &Record<'a>, key: impl Into<ValueBuf>) -> Result<Data<'a>, LookupError> {
        let answer = self.ask(&key.into());
        let body = &answer[1..];
        match answer[0] {
            ANSWERED => Ok(decode(body)),
            WAITING => {
                IS_WAITING.set(true);
                Err(LookupError::Waiting)
            }
            _ => Err(LookupError::Failed(String::from_utf8_lossy(body).into_owned())),
        }
    }

    /// Asks again with more room for as long as the answer does not fit.
    fn ask(&self, key: &Value) -> Vec<u8> {
        loop {
            let mut answer = vec![0; self.size.get()];
            let size = host::lookup(&self.name, key.whole(), &mut answer);
            self.size.set(size);
            if size <= answer.len() {
                answer.truncate(size);
                return answer;
            }
        }
    }
}

/// Reads a value, and then its schema if it has one.
fn decode<'a>(answer: &[u8]) -> Data<'a> {
    let mut values = Reader(answer);
    let mut data = Data::from(values.value());
    if let Some(schema) = values.next() {
        data.schema = SCHEMAS.with_borrow_mut(|schemas| schemas.intern(schema));
    }
    data
}

/// Why a lookup has no answer. Return either kind from the stage, with `?`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LookupError {
    /// The host has to fetch the key. Whatever the stage does with the record after this is discarded, even if it
    /// ignores the error, and the stage is given the record again once the host has the answer.
    Waiting,
    /// The key has no answer, for this reason.
    Failed(String),
}

impl fmt::Display for LookupError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            LookupError::Waiting => f.write_str("waiting for a lookup"),
            LookupError::Failed(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for LookupError {}

/// Runs the function that makes a stage, and also returns the names of the lookups that it has added.
pub(crate) fn collect<T>(make_stage: impl FnOnce() -> T) -> (T, Vec<String>) {
    ADDED.set(Some(Vec::new()));
    let stage = make_stage();
    (stage, ADDED.take().unwrap_or_default())
}

/// Reports whether the record in progress waits for a lookup.
pub(crate) fn is_waiting() -> bool {
    IS_WAITING.get()
}

/// Is like [`is_waiting`], and ends the record: the next one starts as not waiting.
pub(crate) fn take_waiting() -> bool {
    IS_WAITING.take()
}
