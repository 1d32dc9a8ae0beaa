//! The slots of an open value, and the edits that answer it.
//!
//! The host's table is never changed. Each [`Data`] keeps its own edits, so a clone of a record is independent of it.

use std::cell::RefCell;

use crate::value::{Reader, Value, HEAD};
use crate::Data;

/// The slot of the record's value.
pub(crate) const ROOT: u8 = 0;

const ENTRY_SIZE: usize = 8;
const KIND_EDITS: u8 = 24;

const SET: u8 = 1;
const REMOVE: u8 = 2;

// These are the parent and the name of each slot in the instance. A slot's number is its index, plus one.
thread_local!(static SLOTS: RefCell<Vec<(u8, String)>> = RefCell::default());

/// Returns the slot of a field, which all stages share. It returns none if the instance has no slot left.
pub(crate) fn number(parent: u8, name: &str) -> Option<u8> {
    SLOTS.with_borrow_mut(|slots| {
        let index = slots.iter().position(|slot| slot.0 == parent && slot.1 == name).unwrap_or(slots.len());
        let number = u8::try_from(index + 1).ok()?;
        if index == slots.len() {
            slots.push((parent, name.to_owned()));
        }
        Some(number)
    })
}

/// Returns what a slot holds after the edits so far. The slot's parent must be open.
pub(crate) fn get<'r>(open: &'r Data, slot: u8) -> Option<&'r Value> {
    let mut entry = Reader(&open.0[HEAD + usize::from(slot) * ENTRY_SIZE..]);
    let (start, end) = (entry.word() as usize, entry.word() as usize);
    let mut field = (end != 0).then(|| Value::new(&open.0[start..end]));

    let mut edits = Reader(&open.edits);
    while !edits.0.is_empty() {
        let [operation, edited] = edits.bytes();
        let value = (operation == SET).then(|| edits.value());
        if edited == slot {
            field = value;
        }
    }
    field
}

/// Sets a slot's field, or removes it. The slot's parent must be open.
pub(crate) fn put(open: &mut Data, slot: u8, value: Option<&Value>) {
    match value {
        Some(value) => {
            open.edits.reserve(2 + value.0.len());
            open.edits.extend([SET, slot]);
            open.edits.extend(&value.0);
        }
        None => open.edits.extend([REMOVE, slot]),
    }
}

/// Writes the value that answers an open one.
pub(crate) fn write_edits(open: &Data, out: &mut Vec<u8>) {
    out.push(KIND_EDITS);
    out.extend((open.edits.len() as u32).to_le_bytes());
    out.extend(&open.edits);
}
