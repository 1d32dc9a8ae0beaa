//! Declaring, reading and refusing settings.

use crate::{Value, ValueBuf};

/// Describes one line of a config. The host checks and converts the user's text by it.
pub struct Setting(pub(crate) ValueBuf);

impl Setting {
    /// Declares a string.
    pub fn string(name: &str) -> Self {
        Self::new(name, "string")
    }

    /// Declares a string that is never shown.
    pub fn password(name: &str) -> Self {
        Self::new(name, "password")
    }

    /// Declares a boolean.
    pub fn boolean(name: &str) -> Self {
        Self::new(name, "boolean")
    }

    /// Declares an integer of 64 bits.
    pub fn int(name: &str) -> Self {
        Self::new(name, "int")
    }

    /// Declares a floating-point number.
    pub fn double(name: &str) -> Self {
        Self::new(name, "double")
    }

    /// Declares a list of strings, split at commas.
    pub fn list(name: &str) -> Self {
        Self::new(name, "list")
    }

    fn new(name: &str, type_name: &str) -> Self {
        Self(ValueBuf::map([("name", name), ("type", type_name)]))
    }

    /// Says what it is for.
    pub fn doc(self, doc: &str) -> Self {
        Self(self.0.with("doc", doc))
    }

    /// Gives its default, as a user would write it.
    pub fn default(self, text: &str) -> Self {
        Self(self.0.with("default", text))
    }

    /// Says that it must be given, and not be empty.
    pub fn required(self) -> Self {
        Self(self.0.with("required", true))
    }

    /// Says what a string may be, in any case.
    pub fn choices(self, choices: &[&str]) -> Self {
        Self(self.0.with("choices", ValueBuf::array(choices.iter().copied())))
    }

    /// Bounds an integer.
    pub fn range(self, range: std::ops::RangeInclusive<i64>) -> Self {
        Self(self.0.with("min", *range.start()).with("max", *range.end()))
    }

    /// Says that the white space round a string is part of it, as in a separator.
    pub fn keeps_space(self) -> Self {
        Self(self.0.with("keeps_space", true))
    }

    /// Says what to use instead.
    pub fn deprecated(self, instead: &str) -> Self {
        Self(self.0.with("deprecated", instead))
    }
}

/// A stage's settings, checked. One that is not given and has no default reads as empty, zero or false.
pub struct Settings(pub(crate) ValueBuf);

impl Settings {
    /// Reports whether the setting is given or has a default.
    pub fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some()
    }

    /// Returns a string or password.
    pub fn string(&self, name: &str) -> String {
        self.0.field(name).as_str().unwrap_or_default().to_owned()
    }

    /// Returns a boolean.
    pub fn boolean(&self, name: &str) -> bool {
        self.0.field(name).as_bool().unwrap_or_default()
    }

    /// Returns an integer.
    pub fn int(&self, name: &str) -> i64 {
        self.0.field(name).as_i64().unwrap_or_default()
    }

    /// Returns a floating-point number.
    pub fn double(&self, name: &str) -> f64 {
        self.0.field(name).as_f64().unwrap_or_default()
    }

    /// Returns a list.
    pub fn list(&self, name: &str) -> Vec<String> {
        self.0.field(name).items().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// Returns the config's variables, for a sink or a source that
    /// [`fills_variables`](crate::Provider::fills_variables).
    pub fn variables(&self) -> Vec<Variable> {
        self.0.field("ferrule.variables").items().map(Variable::decode).collect()
    }

    /// Returns the surroundings of a sink or a source.
    pub fn surroundings(&self) -> Surroundings {
        let holds = |name| self.0.field("ferrule.surroundings").field(name).as_bool().unwrap_or_default();
        Surroundings {
            tolerates_errors: holds("tolerates_errors"),
            guesses_header_types: holds("guesses_header_types"),
        }
    }
}

/// What a sink or a source may know of the connector's settings that the host reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Surroundings {
    /// A record's error does not fail the task, because `errors.tolerance` is `all`.
    pub tolerates_errors: bool,
    /// The header converter is SimpleHeaderConverter, which reads the texts `1.0` and `001` as the number 1.
    pub guesses_header_types: bool,
}

/// One `${...}` in the URL, a header or the body that a connector's config gives. The text round it may be secret, so
/// the plugin gets only this, and gives its value with [`Request::variables`](crate::Request::variables).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// The setting that it stands in.
    pub setting: String,
    /// What stands between the braces.
    pub text: String,
}

impl Variable {
    fn decode(variable: &Value) -> Self {
        let [setting, text] =
            ["setting", "text"].map(|key| variable.field(key).as_str().unwrap_or_default().to_owned());
        Variable { setting, text }
    }
}

/// Says what is wrong with settings.
#[derive(Debug)]
pub struct SettingError(pub(crate) Vec<ValueBuf>);

impl SettingError {
    /// Refuses one setting.
    pub fn new(setting: &str, message: impl ToString) -> Self {
        Self(Vec::new()).and(setting, message)
    }

    /// Refuses another.
    pub fn and(mut self, setting: &str, message: impl ToString) -> Self {
        self.0.push(ValueBuf::map([("setting", setting), ("message", &message.to_string())]));
        self
    }
}
