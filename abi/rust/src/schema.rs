//! The table of schemas that host and guest share. A schema stays the value that defined it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;

use crate::value::{Kind, Reader, Value};
use crate::{Result, ValueBuf};

/// Is set in the ids that a guest gives out.
const GUEST: u32 = 1 << 31;
const LOGICAL_PREFIX: &str = "org.apache.kafka.connect.data.";
/// The kinds that a schema gives by its name, and the types that they are built on.
const LOGICAL: [(Kind, &str, Kind); 4] = [
    (Kind::Decimal, "Decimal", Kind::Bytes),
    (Kind::Date, "Date", Kind::Int32),
    (Kind::Time, "Time", Kind::Int32),
    (Kind::Timestamp, "Timestamp", Kind::Int64),
];
/// Edits that leave a schema as it is define nothing, so the host's bound on the table does not cover them.
const MAX_EDITS: usize = 4096;

/// A schema, a field's parents and name, and the kind and scale of its new value, if it gets one.
type Edit = (u32, Vec<String>, String, Option<(Kind, i32)>);

#[derive(Default)]
pub(crate) struct Schemas {
    sides: [Vec<ValueBuf>; 2],
    /// How many of the guest's the host has.
    sent: usize,
    edits: HashMap<Edit, u32>,
    /// The ids of the schemas that have come with the answers of lookups.
    interned: HashMap<ValueBuf, u32>,
}

thread_local!(pub(crate) static SCHEMAS: RefCell<Schemas> = RefCell::default());

impl Schemas {
    pub fn read(&mut self, definitions: &[u8]) {
        self.sides[0].extend(Reader(definitions).map(Value::to_owned));
    }

    pub fn write(&mut self, out: &mut Vec<u8>) {
        self.sides[1][self.sent..].iter().for_each(|schema| out.extend(&schema.0));
        self.sent = self.sides[1].len();
    }

    /// Returns the id of a schema that has come with a lookup's answer, and defines it if it is new.
    pub fn intern(&mut self, schema: &Value) -> u32 {
        if let Some(&id) = self.interned.get(schema) {
            return id;
        }
        let id = self.define(schema.to_owned());
        self.interned.insert(schema.to_owned(), id);
        id
    }

    fn define(&mut self, schema: ValueBuf) -> u32 {
        self.sides[1].push(schema);
        GUEST | self.sides[1].len() as u32
    }

    /// Returns the schema of a map or struct whose field `name`, inside `parents`, holds `value`, or is gone.
    pub fn edit(&mut self, id: u32, parents: &[String], name: &str, value: Option<&Value>) -> Result<u32> {
        let root = &self.sides[usize::from(id >= GUEST)][(id & !GUEST) as usize - 1];
        let from = descend(root, parents)?;
        if !has_type(&from, Kind::Struct) {
            // If it is no map either, the change of the value reports that.
            return match value {
                Some(value) if has_type(&from, Kind::Map) && !fits(from.field("values"), value) => {
                    Err(misfit(name, value))
                }
                _ => Ok(id),
            };
        }
        if let Some(value) = value.filter(|value| value.is_object() || value.kind() == Kind::Array) {
            let field = from.field("fields").get(name);
            return field.filter(|field| fits(field, value)).map(|_| id).ok_or_else(|| misfit(name, value));
        }

        let edit = (
            id,
            parents.to_vec(),
            name.to_owned(),
            value.map(|value| (value.kind(), value.as_decimal().map_or(0, |d| d.1))),
        );
        if let Some(&to) = self.edits.get(&edit) {
            return Ok(to);
        }
        let changed = retype(&from, name, value)?.map(|inner| replace(root, parents, inner));
        let to = changed.map_or(id, |schema| self.define(schema));
        if self.edits.len() == MAX_EDITS {
            self.edits.clear();
        }
        self.edits.insert(edit, to);
        Ok(to)
    }
}

fn has_type(schema: &Value, kind: Kind) -> bool {
    schema.field("type").as_str() == Some(kind.name())
}

/// Returns the schema of a parent that is added to a struct.
fn new_parent() -> ValueBuf {
    ValueBuf::map([("type", "struct")]).with("optional", true)
}

/// Returns the schema that `parents` lead to, or that of the first of them which is no object.
fn descend<'s>(mut schema: &'s Value, parents: &[String]) -> Result<Cow<'s, Value>> {
    for name in parents {
        if has_type(schema, Kind::Map) {
            let problem = "is in a map whose values share one schema, so nothing inside it can be changed alone";
            return Err(format!("field {name:?} {problem}; set the whole of it").into());
        }
        if !has_type(schema, Kind::Struct) {
            break;
        }
        match schema.field("fields").get(name) {
            Some(field) => schema = field,
            None => return Ok(Cow::Owned(new_parent())),
        }
    }
    Ok(Cow::Borrowed(schema))
}

/// Returns a struct's schema, with `inner` as that of the field which `parents` lead to.
fn replace(schema: &Value, parents: &[String], inner: ValueBuf) -> ValueBuf {
    let Some((name, rest)) = parents.split_first() else {
        return inner;
    };
    let fields = schema.field("fields");
    let field = match fields.get(name) {
        Some(field) => replace(field, rest, inner),
        None => replace(&new_parent(), rest, inner),
    };
    schema.without("default").with("fields", fields.with(name, field))
}

/// Returns a struct's new schema, or none when the old one will do.
fn retype(from: &Value, name: &str, value: Option<&Value>) -> Result<Option<ValueBuf>> {
    let fields = from.field("fields");
    let fields = match (fields.get(name), value) {
        (None, None) => return Ok(None),
        (Some(_), None) => fields.without(name),
        (None, Some(value)) if value.is_null() => return Err(misfit(name, value)),
        (Some(field), Some(value)) if value.is_null() => match field.field("optional").as_bool() {
            Some(true) => return Ok(None),
            _ => fields.with(name, field.with("optional", true)),
        },
        (Some(field), Some(value)) if fits(field, value) => return Ok(None),
        (_, Some(value)) => fields.with(name, schema_of(value)),
    };
    Ok(Some(from.without("default").with("fields", fields)))
}

fn misfit(name: &str, value: &Value) -> crate::Error {
    format!("field {name:?}: the schema has no place for this {}", value.kind()).into()
}

/// Returns an optional schema for a scalar.
fn schema_of(value: &Value) -> ValueBuf {
    let schema = ValueBuf::map([("optional", true)]);
    let Some((_, name, base)) = LOGICAL.iter().find(|logical| logical.0 == value.kind()) else {
        return schema.with("type", value.kind().name());
    };
    let schema = schema.with("type", base.name()).with("name", format!("{LOGICAL_PREFIX}{name}")).with("version", 1);
    match value.as_decimal() {
        Some((_, scale)) => schema.with("parameters", ValueBuf::map([("scale", scale.to_string())])),
        None => schema,
    }
}

/// Reports whether the host will take `value` for one of `schema`.
fn fits(schema: &Value, value: &Value) -> bool {
    let type_name = schema.field("type").as_str();
    let name = schema.field("name").as_str().and_then(|name| name.strip_prefix(LOGICAL_PREFIX));
    let logical = LOGICAL.iter().find(|logical| name == Some(logical.1) && type_name == Some(logical.2.name()));
    match value.kind() {
        Kind::Null => true,
        kind if logical.map_or(type_name != Some(kind.name()), |logical| logical.0 != kind) => false,
        Kind::Array => {
            let values = schema.field("values");
            value.items().all(|item| fits(values, item))
        }
        Kind::Map => {
            let (keys, values) = (schema.field("keys"), schema.field("values"));
            value.entries().all(|(key, value)| fits(keys, key) && fits(values, value))
        }
        Kind::Struct => {
            let mut fields = schema.field("fields").entries();
            value.entries().all(|(name, value)| fields.next().is_some_and(|f| f.0 == name && fits(f.1, value)))
                && fields.next().is_none()
        }
        _ => true,
    }
}
