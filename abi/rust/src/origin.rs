//! Where a sink's record was read.

use std::cell::RefCell;

use crate::{Record, ValueBuf};

/// The host adds this header to a sink's record, after all others.
const HEADER: &str = "ferrule.origin";

// This is the value of that header, for the record in progress.
thread_local!(static ORIGIN: RefCell<Option<ValueBuf>> = const { RefCell::new(None) });

/// Where a sink's record was read, whatever the transforms have done to it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Origin {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    /// Counts the records that the transforms have made of that one, from 0.
    pub sequence: u32,
    /// Tells the topic from deleted ones of the same name, whose offsets it uses again. It is empty for the first.
    pub incarnation: String,
}

impl Origin {
    /// Returns a text that no other record has, and that the record has again when it is repeated.
    /// For most records it is `TOPIC+PARTITION+OFFSET`.
    pub fn id(&self) -> String {
        let mut id = format!("{}+{}+{}", self.topic, self.partition, self.offset);
        if self.sequence > 0 {
            id += &format!("+{}", self.sequence);
        }
        if !self.incarnation.is_empty() {
            id += &format!("@{}", self.incarnation);
        }
        id
    }
}

/// Returns where the record was read that a [`Sink`](crate::Sink) is making a request of.
/// It panics anywhere else, and in a sink that does not read the headers.
pub fn origin() -> Origin {
    ORIGIN.with_borrow(|origin| {
        let origin = origin.as_ref().expect("only a sink that reads the headers knows a record's origin");
        let text = |name| origin.field(name).as_str().unwrap_or_default().to_owned();
        let number = |name| origin.field(name).as_i64().unwrap_or_default();
        Origin {
            topic: text("topic"),
            partition: number("partition") as i32,
            offset: number("offset"),
            sequence: number("sequence") as u32,
            incarnation: text("incarnation"),
        }
    })
}

/// Takes the host's header off a record, and keeps it for [`origin`].
pub(crate) fn take_from(record: &mut Record) {
    let has_header = record.headers.last().is_some_and(|header| header.name == HEADER);
    let header = if has_header { record.headers.pop() } else { None };
    ORIGIN.set(header.map(|header| ValueBuf::from(&header.value)));
}
