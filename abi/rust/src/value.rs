//! Reading values where they lie.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;

/// The kind byte and the length before the body of every kind from [`Kind::String`] on.
pub(crate) const HEAD: usize = 5;
/// The whole size of each kind before that.
pub(crate) const FIXED_SIZES: [u8; 11] = [1, 2, 2, 3, 5, 9, 5, 9, 5, 5, 9];

/// The first bytes of a map and of a struct whose named fields are in slots. [`Value::kind`] hides the difference.
const OPEN_MAP: u8 = 22;
const OPEN_STRUCT: u8 = 23;

/// What a stage is told when it reaches into an open value without a [`Field`](crate::Field).
pub(crate) const ONLY_THROUGH_FIELDS: &str =
    "a stage that has Fields can read, change or copy the value only through those; add the field to them";

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum Kind {
    Null,
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    Float32,
    Float64,
    /// Days since 1970-01-01.
    Date,
    /// Milliseconds since midnight.
    Time,
    /// Milliseconds since 1970-01-01T00:00Z.
    Timestamp,
    String = 16,
    Bytes,
    Decimal,
    Array,
    Map,
    Struct,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        #[rustfmt::skip]
        const NAMES: [&str; 22] = [
            "null", "boolean", "int8", "int16", "int32", "int64", "float32", "float64", "date", "time", "timestamp",
            "", "", "", "", "", "string", "bytes", "decimal", "array", "map", "struct",
        ];
        NAMES[self as usize]
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One encoded value of Kafka Connect's data model. It is to [`ValueBuf`](crate::ValueBuf) what `str` is to `String`.
#[derive(Debug, Eq)]
#[repr(transparent)]
pub struct Value(pub(crate) [u8]);

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        self.whole() == other.whole()
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.whole().hash(state);
    }
}

impl Value {
    /// Null.
    pub const NULL: &'static Value = Value::new(&[Kind::Null as u8]);

    /// The bytes must be one well-formed value, from the host or from this crate.
    pub(crate) const fn new(bytes: &[u8]) -> &Value {
        // SAFETY: a Value is laid out as its bytes.
        unsafe { &*(bytes as *const [u8] as *const Value) }
    }

    /// Returns an empty struct if that is the kind, and otherwise an empty map.
    pub(crate) fn empty(kind: Kind) -> &'static Value {
        match kind {
            Kind::Struct => Value::new(&[Kind::Struct as u8, 0, 0, 0, 0]),
            _ => Value::new(&[Kind::Map as u8, 0, 0, 0, 0]),
        }
    }

    /// Returns the value's type.
    pub fn kind(&self) -> Kind {
        match self.0[0] {
            OPEN_MAP => Kind::Map,
            OPEN_STRUCT => Kind::Struct,
            // SAFETY: any other well-formed value starts with a kind.
            kind => unsafe { std::mem::transmute::<u8, Kind>(kind) },
        }
    }

    /// Reports whether the host has sent only the named fields of this object.
    pub(crate) fn is_open(&self) -> bool {
        matches!(self.0[0], OPEN_MAP | OPEN_STRUCT)
    }

    /// Returns the value's bytes. It panics for an open value, whose other fields would be lost.
    #[inline]
    pub(crate) fn whole(&self) -> &[u8] {
        assert!(!self.is_open(), "{ONLY_THROUGH_FIELDS}");
        &self.0
    }

    /// Reports whether the value is null.
    pub fn is_null(&self) -> bool {
        self.kind() == Kind::Null
    }

    /// Reports whether the value is a map or a struct.
    pub fn is_object(&self) -> bool {
        matches!(self.kind(), Kind::Map | Kind::Struct)
    }

    /// Reads a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        (self.kind() == Kind::Boolean).then(|| self.0[1] != 0)
    }

    /// Reads an integer of any width, or the number behind a date, time or timestamp.
    pub fn as_i64(&self) -> Option<i64> {
        let mut body = Reader(&self.0[1..]);
        Some(match self.kind() {
            Kind::Int8 => i8::from_le_bytes(body.bytes()).into(),
            Kind::Int16 => i16::from_le_bytes(body.bytes()).into(),
            Kind::Int32 | Kind::Date | Kind::Time => i32::from_le_bytes(body.bytes()).into(),
            Kind::Int64 | Kind::Timestamp => i64::from_le_bytes(body.bytes()),
            _ => return None,
        })
    }

    /// Reads a floating-point number of either width.
    pub fn as_f64(&self) -> Option<f64> {
        let mut body = Reader(&self.0[1..]);
        match self.kind() {
            Kind::Float32 => Some(f32::from_le_bytes(body.bytes()).into()),
            Kind::Float64 => Some(f64::from_le_bytes(body.bytes())),
            _ => None,
        }
    }

    /// Reads an integer, a floating-point number or a decimal, rounded to an `f64`. This is the way to read an amount.
    pub fn as_number(&self) -> Option<f64> {
        match self.kind() {
            Kind::Int8 | Kind::Int16 | Kind::Int32 | Kind::Int64 => self.as_i64().map(|n| n as f64),
            Kind::Decimal => {
                let (unscaled, scale) = self.as_decimal()?;
                let number = decimal_as_f64(unscaled, scale);
                number.is_finite().then_some(number)
            }
            _ => self.as_f64(),
        }
    }

    /// Reads a string.
    pub fn as_str(&self) -> Option<&str> {
        // SAFETY: a well-formed string is UTF-8.
        (self.kind() == Kind::String).then(|| unsafe { std::str::from_utf8_unchecked(&self.0[HEAD..]) })
    }

    /// Reads bytes, or those of a string.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        matches!(self.kind(), Kind::String | Kind::Bytes).then(|| &self.0[HEAD..])
    }

    /// Reads the number `unscaled` × 10^-`scale`, where `unscaled` is big-endian two's complement.
    pub fn as_decimal(&self) -> Option<(&[u8], i32)> {
        (self.kind() == Kind::Decimal).then(|| (&self.0[HEAD + 4..], Reader(&self.0[HEAD..]).word() as i32))
    }

    /// Yields the elements of an array, and none for null. It panics on anything else.
    pub fn items(&self) -> impl Iterator<Item = &Value> {
        self.check_reader("items", self.kind() == Kind::Array);
        self.body(self.kind() == Kind::Array)
    }

    /// Yields the keys and values of a map, or the field names and values of a struct, in order.
    /// It yields none for null, and panics on anything else.
    pub fn entries(&self) -> impl Iterator<Item = (&Value, &Value)> {
        self.check_reader("entries", self.is_object());
        let mut body = self.body(self.is_object());
        std::iter::from_fn(move || Some((body.next()?, body.value())))
    }

    /// Returns what a map or struct holds under `name`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.locate(name).map(|at| Value::new(&self.0[at]))
    }

    /// Is [`get`](Value::get) with null for a missing field, so that calls chain.
    /// It panics unless the value is a map, a struct or null.
    pub fn field(&self, name: &str) -> &Value {
        self.check_reader("field", self.is_object());
        self.get(name).unwrap_or(Value::NULL)
    }

    /// Returns where the value of the entry called `name` lies.
    pub(crate) fn locate(&self, name: &str) -> Option<Range<usize>> {
        let mut body = self.body(self.is_object());
        loop {
            let (key, value) = (body.next()?, body.value());
            if key.as_str() == Some(name) {
                let end = self.0.len() - body.0.len();
                return Some(end - value.0.len()..end);
            }
        }
    }

    /// Is for the readers that return no `Option`, whose empty result would go unseen.
    fn check_reader(&self, reader: &str, fits: bool) {
        assert!(fits || self.is_null(), "{reader} cannot read {}; check kind first", self.kind());
    }

    fn body(&self, wanted: bool) -> Reader<'_> {
        Reader(if wanted { &self.whole()[HEAD..] } else { &[] })
    }
}

/// Takes the zeros off the end first, so that 999.03 comes out the same at any scale.
fn decimal_as_f64(unscaled: &[u8], mut scale: i32) -> f64 {
    let is_negative = unscaled[0] >= 128;
    let mut magnitude = unscaled.to_vec();
    if is_negative {
        let mut carry = true;
        for byte in magnitude.iter_mut().rev() {
            (*byte, carry) = (!*byte).overflowing_add(carry.into());
        }
    }
    let remainder = |digits: &[u8]| digits.iter().fold(0, |rest, &byte| (rest * 256 + u32::from(byte)) % 10);
    while scale > 0 && remainder(&magnitude) == 0 && magnitude.iter().any(|&byte| byte != 0) {
        let mut rest = 0;
        for byte in &mut magnitude {
            let part = rest * 256 + u32::from(*byte);
            (*byte, rest) = ((part / 10) as u8, part % 10);
        }
        scale -= 1;
    }
    let whole = magnitude.iter().fold(0.0, |n, &byte| n * 256.0 + f64::from(byte));
    let power = 10f64.powi(scale.saturating_abs());
    let number = if scale > 0 { whole / power } else { whole * power };
    if is_negative {
        -number
    } else {
        number
    }
}

/// Takes numbers and values off the front of well-formed bytes.
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let (taken, rest) = self.0.split_first_chunk().expect("a value is cut short");
        self.0 = rest;
        *taken
    }

    #[inline]
    pub fn word(&mut self) -> u32 {
        u32::from_le_bytes(self.bytes())
    }

    #[inline]
    pub fn value(&mut self) -> &'a Value {
        let size = match FIXED_SIZES.get(usize::from(self.0[0])) {
            Some(&size) => size.into(),
            None => HEAD + Reader(&self.0[1..]).word() as usize,
        };
        let (value, rest) = self.0.split_at(size);
        self.0 = rest;
        Value::new(value)
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = &'a Value;

    #[inline]
    fn next(&mut self) -> Option<&'a Value> {
        (!self.0.is_empty()).then(|| self.value())
    }
}
