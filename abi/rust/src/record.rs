//! Records, and their encoding.

use std::borrow::Cow;
use std::ops::{BitOr, Deref};

use crate::schema::SCHEMAS;
use crate::value::{Kind, Reader, Value, ONLY_THROUGH_FIELDS};
use crate::value_buf::write_sized;
use crate::{slot, Error, Result, ValueBuf};

/// A set of a record's parts. Join them with `|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parts(pub(crate) u8);

#[allow(missing_docs)]
impl Parts {
    /// Topic, partition, offset and timestamp.
    pub const META: Parts = Parts(1);
    pub const KEY: Parts = Parts(2);
    pub const VALUE: Parts = Parts(4);
    pub const HEADERS: Parts = Parts(8);
    pub const ALL: Parts = Parts(15);

    fn has(self, part: Parts) -> bool {
        self.0 & part.0 != 0
    }
}

impl BitOr for Parts {
    type Output = Parts;

    fn bitor(self, other: Parts) -> Parts {
        Parts(self.0 | other.0)
    }
}

/// A [`Value`] with its schema, if it has one. What converts into a [`ValueBuf`] converts into one that has none.
#[derive(Clone, Debug)]
pub struct Data<'a> {
    value: Cow<'a, Value>,
    pub(crate) schema: u32,
    /// What the stages have done to the fields of an open value.
    pub(crate) edits: Vec<u8>,
}

impl<'a> Data<'a> {
    /// Puts `value` into the field `name` of a map or struct. A struct's schema gains or retypes the field
    /// where it must. That works for any scalar; a container must fit the schema that is there.
    /// For a value that is borrowed from this one, pass its `to_owned()`.
    pub fn set(&mut self, name: &str, value: impl Into<ValueBuf>) -> Result {
        let value = value.into();
        self.edit_schema(name, Some(&value))?;
        self.value = Cow::Owned(self.with(name, value));
        Ok(())
    }

    /// Takes the field `name` out of a map or struct, and out of its schema.
    pub fn remove(&mut self, name: &str) -> Result {
        self.edit_schema(name, None)?;
        self.value = Cow::Owned(self.without(name));
        Ok(())
    }

    fn edit_schema(&mut self, name: &str, value: Option<&Value>) -> Result {
        if self.is_open() {
            return Err(ONLY_THROUGH_FIELDS.into());
        }
        if !self.is_object() {
            return Err(not_an_object(name, self));
        }
        if self.schema != 0 {
            self.schema = SCHEMAS.with_borrow_mut(|schemas| schemas.edit(self.schema, &[], name, value))?;
        }
        Ok(())
    }

    fn read(from: &mut Reader<'a>) -> Self {
        Data { schema: from.word(), value: Cow::Borrowed(from.value()), edits: Vec::new() }
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.schema.to_le_bytes());
        out.extend(self.whole());
    }

    /// Is like `write`, for a record's value, which alone may be open.
    fn write_value(&self, out: &mut Vec<u8>) {
        if self.is_open() {
            out.extend(self.schema.to_le_bytes());
            slot::write_edits(self, out);
        } else {
            self.write(out);
        }
    }
}

pub(crate) fn not_an_object(name: &str, value: &Value) -> Error {
    format!("field {name:?} needs a map or a struct, but this is {}", value.kind()).into()
}

impl Default for Data<'_> {
    fn default() -> Self {
        Data { value: Cow::Borrowed(Value::NULL), schema: 0, edits: Vec::new() }
    }
}

impl Deref for Data<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

impl<T: Into<ValueBuf>> From<T> for Data<'_> {
    fn from(value: T) -> Self {
        Data { value: Cow::Owned(value.into()), schema: 0, edits: Vec::new() }
    }
}

/// Copies the value, without its schema.
impl From<&Data<'_>> for ValueBuf {
    fn from(data: &Data) -> Self {
        Value::to_owned(data)
    }
}

/// One named value of a record. Names may repeat.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Header<'a> {
    pub name: Cow<'a, str>,
    pub value: Data<'a>,
}

impl<'a> Header<'a> {
    /// Makes a header.
    pub fn new(name: impl Into<Cow<'a, str>>, value: impl Into<Data<'a>>) -> Self {
        Header { name: name.into(), value: value.into() }
    }
}

/// One message on its way through a connector.
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Record<'a> {
    pub topic: Cow<'a, str>,
    pub partition: Option<i32>,
    /// Read only, and none in a source.
    pub offset: Option<i64>,
    /// Milliseconds since 1970-01-01T00:00Z.
    pub timestamp: Option<i64>,
    pub key: Data<'a>,
    pub value: Data<'a>,
    pub headers: Vec<Header<'a>>,
    pub(crate) emitted: Vec<Record<'a>>,
}

/// A copy has emitted nothing.
impl Clone for Record<'_> {
    fn clone(&self) -> Self {
        let (topic, headers) = (self.topic.clone(), self.headers.clone());
        Record { topic, key: self.key.clone(), value: self.value.clone(), headers, emitted: Vec::new(), ..*self }
    }
}

impl<'a> Record<'a> {
    /// Returns the value of the last header called `name`.
    pub fn header(&self, name: &str) -> Option<&Data<'a>> {
        self.headers.iter().rfind(|header| header.name == name).map(|header| &header.value)
    }

    /// Adds a result after this record: a clone of it, changed. Each result goes through the later stages.
    pub fn emit(&mut self, mut record: Record<'a>) {
        let its_own = std::mem::take(&mut record.emitted);
        self.emitted.push(record);
        self.emitted.extend(its_own);
    }

    pub(crate) fn read(from: &mut Reader<'a>) -> Self {
        let (parts, mut record) = (Parts(from.bytes::<1>()[0]), Record::default());
        let name = |from: &mut Reader<'a>| Cow::Borrowed(from.value().as_str().unwrap_or_default());
        if parts.has(Parts::META) {
            record.partition = Some(i32::from_le_bytes(from.bytes())).filter(|&n| n != -1);
            record.offset = Some(i64::from_le_bytes(from.bytes())).filter(|&n| n != -1);
            record.timestamp = Some(i64::from_le_bytes(from.bytes())).filter(|&n| n != -1);
            record.topic = name(from);
        }
        if parts.has(Parts::KEY) {
            record.key = Data::read(from);
        }
        if parts.has(Parts::VALUE) {
            record.value = Data::read(from);
        }
        if parts.has(Parts::HEADERS) {
            record.headers = (0..from.word()).map(|_| Header { name: name(from), value: Data::read(from) }).collect();
        }
        record
    }

    pub(crate) fn write(&self, parts: Parts, out: &mut Vec<u8>) {
        out.push(parts.0);
        if parts.has(Parts::META) {
            out.extend(self.partition.unwrap_or(-1).to_le_bytes());
            out.extend(self.offset.unwrap_or(-1).to_le_bytes());
            out.extend(self.timestamp.unwrap_or(-1).to_le_bytes());
            write_sized(out, Kind::String, self.topic.as_bytes());
        }
        if parts.has(Parts::KEY) {
            self.key.write(out);
        }
        if parts.has(Parts::VALUE) {
            self.value.write_value(out);
        }
        if parts.has(Parts::HEADERS) {
            out.extend((self.headers.len() as u32).to_le_bytes());
            for header in &self.headers {
                write_sized(out, Kind::String, header.name.as_bytes());
                header.value.write(out);
            }
        }
    }
}
