//! Making values.

use std::borrow::Borrow;
use std::ops::Deref;

use crate::value::{Kind, Value, FIXED_SIZES, HEAD};

/// A [`Value`] that owns its bytes. Booleans, numbers, strings, byte slices and options convert into one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ValueBuf(pub(crate) Vec<u8>);

impl ValueBuf {
    /// Makes an integer, date, time or timestamp. Bits that the kind has no room for are cut off.
    pub fn int(kind: Kind, n: i64) -> Self {
        use Kind::*;
        assert!(matches!(kind, Int8 | Int16 | Int32 | Int64 | Date | Time | Timestamp), "{kind} is no integer");
        Self::fixed(kind, &n.to_le_bytes())
    }

    /// Makes the number `unscaled` × 10^-`scale`, where `unscaled` is big-endian two's complement.
    pub fn decimal(unscaled: &[u8], scale: i32) -> Self {
        Self::sized(Kind::Decimal, &[&scale.to_le_bytes(), unscaled].concat())
    }

    /// Makes an array.
    pub fn array(items: impl IntoIterator<Item = impl Into<ValueBuf>>) -> Self {
        let mut array = Self::sized(Kind::Array, &[]);
        items.into_iter().for_each(|item| array.0.extend(item.into().0));
        array.closed()
    }

    /// Makes a map.
    pub fn map(entries: impl IntoIterator<Item = (impl Into<ValueBuf>, impl Into<ValueBuf>)>) -> Self {
        let mut map = Self::array(entries.into_iter().flat_map(|(key, value)| [key.into(), value.into()]));
        map.0[0] = Kind::Map as u8;
        map
    }

    fn fixed(kind: Kind, body: &[u8]) -> Self {
        Self([&[kind as u8], &body[..usize::from(FIXED_SIZES[kind as usize]) - 1]].concat())
    }

    fn sized(kind: Kind, body: &[u8]) -> Self {
        let mut out = Vec::with_capacity(HEAD + body.len());
        write_sized(&mut out, kind, body);
        Self(out)
    }

    fn closed(mut self) -> Self {
        let size = (self.0.len() - HEAD) as u32;
        self.0[1..HEAD].copy_from_slice(&size.to_le_bytes());
        self
    }
}

pub(crate) fn write_sized(out: &mut Vec<u8>, kind: Kind, body: &[u8]) {
    out.push(kind as u8);
    out.extend((body.len() as u32).to_le_bytes());
    out.extend(body);
}

impl Value {
    /// Returns a copy of a map or struct that holds `value` under `name`, last if that is new.
    /// Anything else counts as an empty map. To keep a schema in step, use [`Data::set`](crate::Data::set).
    pub fn with(&self, name: &str, value: impl Into<ValueBuf>) -> ValueBuf {
        let value = value.into();
        if !self.is_object() {
            return ValueBuf::map([(name, value)]);
        }
        let mut out = Vec::with_capacity(self.0.len() + HEAD + name.len() + value.0.len());
        let at = self.locate(name).unwrap_or(self.0.len()..self.0.len());
        out.extend(&self.0[..at.start]);
        if at.is_empty() {
            write_sized(&mut out, Kind::String, name.as_bytes());
        }
        out.extend(&value.0);
        out.extend(&self.0[at.end..]);
        ValueBuf(out).closed()
    }

    /// Returns a copy that has no entry called `name`.
    pub fn without(&self, name: &str) -> ValueBuf {
        match self.locate(name) {
            Some(at) => ValueBuf([&self.0[..at.start - name.len() - HEAD], &self.0[at.end..]].concat()).closed(),
            None => self.to_owned(),
        }
    }
}

impl Deref for ValueBuf {
    type Target = Value;

    fn deref(&self) -> &Value {
        Value::new(&self.0)
    }
}

impl Borrow<Value> for ValueBuf {
    fn borrow(&self) -> &Value {
        self
    }
}

impl ToOwned for Value {
    type Owned = ValueBuf;

    fn to_owned(&self) -> ValueBuf {
        ValueBuf(self.whole().to_vec())
    }
}

impl<T: Into<ValueBuf>> From<Option<T>> for ValueBuf {
    fn from(option: Option<T>) -> Self {
        option.map_or_else(|| Value::NULL.into(), T::into)
    }
}

macro_rules! from {
    ($($v:ident: $type:ty => $make:expr,)*) => {$(
        impl From<$type> for ValueBuf {
            fn from($v: $type) -> Self {
                $make
            }
        }
    )*};
}

from! {
    v: &Value => v.to_owned(),
    v: bool => Self::fixed(Kind::Boolean, &[v.into()]),
    v: i8 => Self::fixed(Kind::Int8, &v.to_le_bytes()),
    v: i16 => Self::fixed(Kind::Int16, &v.to_le_bytes()),
    v: i32 => Self::fixed(Kind::Int32, &v.to_le_bytes()),
    v: i64 => Self::fixed(Kind::Int64, &v.to_le_bytes()),
    v: f32 => Self::fixed(Kind::Float32, &v.to_le_bytes()),
    v: f64 => Self::fixed(Kind::Float64, &v.to_le_bytes()),
    v: &str => Self::sized(Kind::String, v.as_bytes()),
    v: &String => v.as_str().into(),
    v: String => v.as_str().into(),
    v: &[u8] => Self::sized(Kind::Bytes, v),
}
