//! What a plugin provides, and the stages that it makes of that.

use std::fmt::Display;

use crate::{Fields, Parts, Record, Setting, SettingError, Settings, Value, ValueBuf};

/// Why a record goes no further. `?` turns any error, and `into` any text, into [`Error::Fail`].
#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    /// Drops the record, which is no failure. What it has emitted goes on.
    Drop,
    /// Fails this record alone.
    Fail(String),
    /// Has the host try the record again, for as long as `errors.retry.timeout` allows.
    Retry(String),
}

impl<E: Display> From<E> for Error {
    fn from(error: E) -> Self {
        Error::Fail(error.to_string())
    }
}

/// What a stage's function returns.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

type New = fn(&Settings) -> Result<Stage, SettingError>;

/// One transform, predicate, mapper, decoder, sink or source: its type name, and the function that makes its stages.
pub struct Provider {
    pub(crate) role: &'static str,
    pub(crate) types: Vec<&'static str>,
    pub(crate) new: New,
    doc: &'static str,
    settings: Vec<Setting>,
    fills_variables: bool,
}

impl Provider {
    /// Provides what changes, drops, splits or fails a record.
    pub fn transform(type_name: &'static str, new: New) -> Self {
        Provider {
            role: "transform",
            types: vec![type_name],
            new,
            doc: "",
            settings: Vec::new(),
            fills_variables: false,
        }
    }

    /// Provides what holds for a record, or does not. Make its stage with [`Stage::test`].
    pub fn predicate(type_name: &'static str, new: New) -> Self {
        Provider { role: "predicate", ..Self::transform(type_name, new) }
    }

    /// Provides what turns a record into the value that a sink sends.
    pub fn mapper(type_name: &'static str, new: New) -> Self {
        Provider { role: "mapper", ..Self::transform(type_name, new) }
    }

    /// Provides what turns the bytes that a source got into a record.
    pub fn decoder(type_name: &'static str, new: New) -> Self {
        Provider { role: "decoder", ..Self::transform(type_name, new) }
    }

    /// Provides what turns records into HTTP requests. Its type name is a value of `connector.class`.
    /// Make its stage with [`Sink::stage`](crate::Sink::stage).
    pub fn sink(type_name: &'static str, new: New) -> Self {
        Provider { role: "sink", ..Self::transform(type_name, new) }
    }

    /// Provides what turns HTTP responses into records. Its type name is a value of `connector.class`.
    /// Make its stage with [`Source::stage`](crate::Source::stage).
    pub fn source(type_name: &'static str, new: New) -> Self {
        Provider { role: "source", ..Self::transform(type_name, new) }
    }

    /// Gives it another type name.
    pub fn alias(mut self, type_name: &'static str) -> Self {
        self.types.push(type_name);
        self
    }

    /// Says what it does.
    pub fn doc(self, doc: &'static str) -> Self {
        Provider { doc, ..self }
    }

    /// Declares a setting.
    pub fn setting(mut self, setting: Setting) -> Self {
        self.settings.push(setting);
        self
    }

    /// Says that a sink or a source gives the values of [`Settings::variables`] with each request.
    pub fn fills_variables(self) -> Self {
        Provider { fills_variables: true, ..self }
    }

    /// Refuses a stage that is made for another role than this one's.
    pub(crate) fn check(&self, stage: &Stage) -> Result<(), SettingError> {
        let (wanted, function) = match self.role {
            "predicate" => (Purpose::Test, "Stage::test"),
            "sink" => (Purpose::Sink, "Sink::stage"),
            "source" => (Purpose::Source, "Source::stage"),
            _ => (Purpose::Apply, "Stage::apply"),
        };
        if stage.purpose == wanted {
            return Ok(());
        }
        let (type_name, role) = (self.types[0], self.role);
        let message = format!("the stage of {type_name} has the wrong function: for a {role}, make it with {function}");
        Err(SettingError::new("", message))
    }

    pub(crate) fn describe(&self) -> ValueBuf {
        ValueBuf::map([("role", self.role), ("doc", self.doc)])
            .with("types", ValueBuf::array(self.types.iter().copied()))
            .with("settings", ValueBuf::array(self.settings.iter().map(|setting| &*setting.0)))
            .with("fills_variables", self.fills_variables)
    }
}

/// The shape in which a stage gets a record's key and value, and hands them back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// What the converter read, with its schema.
    Value,
    /// JSON's data model, with no schema.
    Document,
    /// That document as one string of JSON text.
    Json,
    /// What is on the topic, or what the converter would put there.
    Bytes,
}

/// Answers whether the record goes on.
type Run = dyn FnMut(&mut Record) -> Result<bool>;

/// Answers the host's question to a sink or a source.
type Call = dyn FnMut(&Value) -> ValueBuf;

/// What a stage is made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Apply,
    Test,
    Sink,
    Source,
}

/// A configured provider. Unless it names the parts that it uses, it reads and writes them all.
pub struct Stage {
    pub(crate) run: Box<Run>,
    pub(crate) purpose: Purpose,
    pub(crate) reads: Parts,
    pub(crate) writes: Parts,
    pub(crate) form: Form,
    pub(crate) fields: Option<Fields>,
    /// Only a sink or a source has these two.
    pub(crate) traits: Option<ValueBuf>,
    pub(crate) call: Option<Box<Call>>,
}

impl Stage {
    /// Makes a stage that changes records, for a transform, a mapper or a decoder.
    pub fn apply(mut apply: impl FnMut(&mut Record) -> Result + 'static) -> Self {
        Self::new(Purpose::Apply, Box::new(move |record| apply(record).map(|()| true)))
    }

    /// Makes a predicate's stage.
    pub fn test(mut test: impl FnMut(&Record) -> Result<bool> + 'static) -> Self {
        Self::new(Purpose::Test, Box::new(move |record| test(record)))
    }

    fn new(purpose: Purpose, run: Box<Run>) -> Self {
        Stage {
            run,
            purpose,
            reads: Parts::default(),
            writes: Parts::default(),
            form: Form::Value,
            fields: None,
            traits: None,
            call: None,
        }
    }

    /// Names the parts that it only reads. The host leaves out those that no stage uses.
    pub fn reads(self, reads: Parts) -> Self {
        Stage { reads, ..self }
    }

    /// Names the parts that it changes. A change to another is lost.
    pub fn writes(self, writes: Parts) -> Self {
        Stage { writes, ..self }
    }

    /// Names all that it uses of the value. The host then converts no other field, which is much faster.
    ///
    /// The stage must reach into the value only through these fields, and any other way fails. It may still ask for
    /// the value's kind, and replace it whole. The form must be [`Form::Value`] or [`Form::Document`].
    pub fn fields(self, fields: Fields) -> Self {
        Stage { fields: Some(fields), ..self }
    }

    /// Asks for another form than [`Form::Value`].
    pub fn form(self, form: Form) -> Self {
        Stage { form, ..self }
    }
}
