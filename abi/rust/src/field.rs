//! Naming the fields that a stage uses, and reading and changing them.

use std::cell::Cell;
use std::rc::Rc;

use crate::record::not_an_object;
use crate::schema::SCHEMAS;
use crate::{slot, Data, Record, Result, Value, ValueBuf};

/// All that a stage uses of a record's value. Pass it to [`Stage::fields`](crate::Stage::fields).
#[derive(Debug, Default)]
pub struct Fields {
    /// What the host is told of each slot.
    entries: Vec<ValueBuf>,
    /// Is set when the instance has no slot left for a field.
    needs_whole_value: bool,
    is_in_stage: Rc<Cell<bool>>,
}

impl Fields {
    /// Makes an empty list. That is enough for a stage that only asks whether the value is null.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names a field, by the names that lead to it through maps and structs: `fields.add(["customer", "id"])`.
    /// It panics if there are none.
    pub fn add(&mut self, path: impl IntoIterator<Item = impl Into<String>>) -> Field {
        self.add_names(path.into_iter().map(Into::into).collect(), true)
    }

    /// Is like [`add`](Fields::add), for a field that the stage only sets or removes, or whose presence it tests.
    /// The host then saves converting it, however large it is.
    pub fn add_unread(&mut self, path: impl IntoIterator<Item = impl Into<String>>) -> Field {
        self.add_names(path.into_iter().map(Into::into).collect(), false)
    }

    fn add_names(&mut self, names: Vec<String>, is_read: bool) -> Field {
        assert!(!names.is_empty(), "a field needs at least one name");
        let mut slots = Vec::new();
        for (depth, name) in names.iter().enumerate() {
            let parent = slots.last().copied().unwrap_or(slot::ROOT);
            let Some(slot) = slot::number(parent, name) else {
                self.needs_whole_value = true;
                break;
            };
            slots.push(slot);
            let entry = ValueBuf::map([("slot", i32::from(slot)), ("parent", i32::from(parent))]);
            self.entries.push(entry.with("name", name).with("whole", is_read && depth + 1 == names.len()));
        }
        Field { names, slots, is_read, is_in_stage: self.is_in_stage.clone() }
    }

    /// Lists the slots for the host. It returns none if the stage needs the whole value.
    pub(crate) fn describe(self) -> Option<ValueBuf> {
        self.is_in_stage.set(true);
        (!self.needs_whole_value).then(|| ValueBuf::array(self.entries))
    }
}

/// One field of a record's value, at any depth.
#[derive(Clone, Debug)]
pub struct Field {
    names: Vec<String>,
    /// Has one for each name, unless the instance has run out of slots. The value is then never open.
    slots: Vec<u8>,
    is_read: bool,
    is_in_stage: Rc<Cell<bool>>,
}

impl Field {
    /// Returns the field, or none if it is missing. It is also missing when one of its parents is not a map or
    /// a struct. It panics for a field from [`Fields::add_unread`].
    pub fn get<'r>(&self, record: &'r Record) -> Option<&'r Value> {
        assert!(self.is_read, "get cannot read a field from add_unread; name it with add");
        self.find(&record.value)
    }

    /// Reports whether the field is there, even if it is null.
    pub fn exists(&self, record: &Record) -> bool {
        self.find(&record.value).is_some()
    }

    /// Gives the field a value, and adds the parents that are missing. It changes a struct's schema as
    /// [`Data::set`] does. It fails if the record's value, or a parent that is there, is not a map or a struct.
    pub fn set(&self, record: &mut Record, value: impl Into<ValueBuf>) -> Result {
        self.edit(&mut record.value, Some(&value.into()))
    }

    /// Removes the field, and takes it out of the schema. A field that is missing is no error.
    pub fn remove(&self, record: &mut Record) -> Result {
        self.edit(&mut record.value, None)
    }

    fn find<'r>(&self, data: &'r Data) -> Option<&'r Value> {
        let mut value: &Value = data;
        for (depth, name) in self.names.iter().enumerate() {
            value = if value.is_open() { slot::get(data, self.slot(depth))? } else { value.get(name)? };
        }
        Some(value)
    }

    fn edit(&self, data: &mut Data, value: Option<&Value>) -> Result {
        let mut schema = data.schema;
        if schema != 0 {
            let (name, parents) = self.names.split_last().expect("a field has a name");
            schema = SCHEMAS.with_borrow_mut(|schemas| schemas.edit(schema, parents, name, value))?;
        }
        if data.is_open() {
            self.edit_open(data, value)?;
        } else if let Some(changed) = with_field(data, &self.names, value)? {
            *data = changed.into();
        }
        data.schema = schema;
        Ok(())
    }

    /// Follows the names for as long as they lead through open objects, and edits the slot at which that ends.
    fn edit_open(&self, data: &mut Data, value: Option<&Value>) -> Result {
        let last = self.names.len() - 1;
        let mut kind = data.kind();
        for depth in 0..last {
            let empty = Value::empty(kind);
            let parent = slot::get(data, self.slot(depth)).unwrap_or(empty);
            if !parent.is_open() {
                if let Some(changed) = with_field(parent, &self.names[depth + 1..], value)? {
                    slot::put(data, self.slot(depth), Some(&changed));
                }
                return Ok(());
            }
            kind = parent.kind();
        }
        slot::put(data, self.slot(last), value);
        Ok(())
    }

    fn slot(&self, depth: usize) -> u8 {
        assert!(self.is_in_stage.get(), "a field is not among its stage's Fields; add all of them to one list");
        self.slots[depth]
    }
}

/// Returns a copy of a whole object in which the field that `names` lead to holds `value`, or is gone.
/// It returns none if there is nothing to remove.
fn with_field(object: &Value, names: &[String], value: Option<&Value>) -> Result<Option<ValueBuf>> {
    let name = &names[0];
    if !object.is_object() {
        return value.map_or(Ok(None), |_| Err(not_an_object(name, object)));
    }
    if names.len() > 1 {
        let parent = object.get(name).unwrap_or(Value::empty(object.kind()));
        let changed = with_field(parent, &names[1..], value)?;
        return Ok(changed.map(|parent| object.with(name, parent)));
    }
    Ok(match value {
        Some(value) => Some(object.with(name, value)),
        None => object.get(name).map(|_| object.without(name)),
    })
}
