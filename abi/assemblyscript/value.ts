/** The type of a value. */
export enum Kind {
  Null,
  Boolean,
  Int8,
  Int16,
  Int32,
  Int64,
  Float32,
  Float64,
  /** Days since 1970-01-01. */
  Date,
  /** Milliseconds since midnight. */
  Time,
  /** Milliseconds since 1970-01-01T00:00Z. */
  Timestamp,
  String = 16,
  Bytes,
  Decimal,
  Array,
  Map,
  Struct,
}

/** The kind byte and the length before the body of every kind from String on. */
const HEAD: usize = 5;
/** The whole size of each kind before that. */
const FIXED_SIZES: usize = memory.data<u8>([1, 2, 2, 3, 5, 9, 5, 9, 5, 5, 9]);

const KIND_NAMES: string[] = (
  "null,boolean,int8,int16,int32,int64,float32,float64,date,time,timestamp,,,,,," +
  "string,bytes,decimal,array,map,struct"
).split(",");

export function kindName(kind: Kind): string {
  return KIND_NAMES[kind];
}

/** Returns the address after the value at the given one. */
export function skip(at: usize): usize {
  const kind = load<u8>(at);
  return at + (kind < <u8>Kind.String ? <usize>load<u8>(FIXED_SIZES + kind) : HEAD + load<u32>(at, 1));
}

/** One entry of a map, or one field of a struct. */
export class Entry {
  constructor(
    public key: Value,
    public value: Value,
  ) {}
}

/**
 * One encoded value of Kafka Connect's data model, which never changes. A reader gives zero, false or nothing
 * for null, and crashes on a value of any other kind than it reads.
 * A value from a record is valid until the stage returns; `copy` what must live longer.
 */
export class Value {
  static readonly NULL: Value = new Value(memory.data<u8>([0]), null);

  /** Is for the SDK. The owner keeps the memory from the collector. */
  constructor(
    readonly at: usize,
    private readonly owner: ArrayBuffer | null,
  ) {}

  static bool(b: bool): Value {
    return fixed(Kind.Boolean, b ? 1 : 0);
  }

  /** Makes an integer, date, time or timestamp. Bits that the kind has no room for are cut off. */
  static int(n: i64, kind: Kind = Kind.Int64): Value {
    assert(isInt(kind), "the kind is no integer");
    return fixed(kind, n);
  }

  static float(f: f64, kind: Kind = Kind.Float64): Value {
    return kind === Kind.Float32 ? fixed(kind, reinterpret<i32>(<f32>f)) : fixed(Kind.Float64, reinterpret<i64>(f));
  }

  static string(s: string): Value {
    const v = sized(Kind.String, String.UTF8.byteLength(s));
    String.UTF8.encodeUnsafe(changetype<usize>(s), s.length, v.at + HEAD, false, String.UTF8.ErrorMode.REPLACE);
    return v;
  }

  static bytes(bytes: Uint8Array): Value {
    const v = sized(Kind.Bytes, bytes.length);
    memory.copy(v.at + HEAD, bytes.dataStart, bytes.length);
    return v;
  }

  /** Makes the number unscaled × 10^-scale, where unscaled is big-endian two's complement. */
  static decimal(unscaled: Uint8Array, scale: i32): Value {
    const v = sized(Kind.Decimal, 4 + unscaled.length);
    store<i32>(v.at + HEAD, scale);
    memory.copy(v.at + HEAD + 4, unscaled.dataStart, unscaled.length);
    return v;
  }

  static array(items: Value[] = []): Value {
    return container(Kind.Array, items);
  }

  /** Makes a map of the keys and values, which are given in turn. */
  static map(keysAndValues: Value[] = []): Value {
    return container(Kind.Map, keysAndValues);
  }

  get kind(): Kind {
    return <Kind>load<u8>(this.at);
  }

  /** The size of the encoding, in bytes. */
  get size(): usize {
    return skip(this.at) - this.at;
  }

  get isNull(): bool {
    return this.kind === Kind.Null;
  }

  /** Whether it is a map or a struct. */
  get isObject(): bool {
    return this.kind >= Kind.Map;
  }

  /** Whether it is an integer, a floating-point number or a decimal. */
  get isNumber(): bool {
    return (this.kind >= Kind.Int8 && this.kind <= Kind.Float64) || this.kind === Kind.Decimal;
  }

  /** Returns `fits`, which says whether the reader can read it. A made-up zero would go unseen, so only null may not fit. */
  private canRead(reader: string, fits: bool): bool {
    if (fits || this.isNull) return fits;
    throw new Error(`${reader} cannot read ${kindName(this.kind)}; check kind first, or read any number with asNumber`);
  }

  /** Reads any number, rounded to an f64. It crashes on anything else, also null, so ask `isNumber` first. */
  asNumber(): f64 {
    if (!this.isNumber) throw new Error(`asNumber cannot read ${kindName(this.kind)}; check isNumber first`);
    if (isInt(this.kind)) return <f64>this.asInt();
    if (this.kind !== Kind.Decimal) return this.asFloat();
    const n = decimalAsNumber(this.asBytes(), this.scale);
    if (!Number.isFinite(n)) throw new Error("asNumber cannot read a decimal that is too large for an f64");
    return n;
  }

  asBool(): bool {
    return this.canRead("asBool", this.kind === Kind.Boolean) && load<bool>(this.at, 1);
  }

  /** Reads an integer of any width, or the number behind a date, time or timestamp. */
  asInt(): i64 {
    if (!this.canRead("asInt", isInt(this.kind))) return 0;
    if (this.size === 2) return load<i8>(this.at, 1);
    if (this.size === 3) return load<i16>(this.at, 1);
    return this.size === 5 ? <i64>load<i32>(this.at, 1) : load<i64>(this.at, 1);
  }

  /** Reads a floating-point number of either width. */
  asFloat(): f64 {
    if (this.kind === Kind.Float32) return load<f32>(this.at, 1);
    return this.canRead("asFloat", this.kind === Kind.Float64) ? load<f64>(this.at, 1) : 0;
  }

  /** Reads a string, or bytes as UTF-8. */
  asString(): string {
    if (!this.canRead("asString", this.kind === Kind.String || this.kind === Kind.Bytes)) return "";
    return String.UTF8.decodeUnsafe(this.at + HEAD, this.size - HEAD);
  }

  /** Copies bytes, those of a string, or a decimal's unscaled number. */
  asBytes(): Uint8Array {
    if (!this.canRead("asBytes", this.kind >= Kind.String && this.kind <= Kind.Decimal)) return new Uint8Array(0);
    const start = this.kind === Kind.Decimal ? HEAD + 4 : HEAD;
    const bytes = new Uint8Array(<i32>(this.size - start));
    memory.copy(bytes.dataStart, this.at + start, bytes.length);
    return bytes;
  }

  /** A decimal's scale. */
  get scale(): i32 {
    return this.canRead("scale", this.kind === Kind.Decimal) ? load<i32>(this.at + HEAD) : 0;
  }

  /** Returns the elements of an array. */
  items(): Value[] {
    const items: Value[] = [];
    if (!this.canRead("items", this.kind === Kind.Array)) return items;
    for (let at = this.at + HEAD; at < skip(this.at); at = skip(at)) items.push(new Value(at, this.owner));
    return items;
  }

  /** Returns the entries of a map or the fields of a struct, in order. */
  entries(): Entry[] {
    const entries: Entry[] = [];
    if (!this.canRead("entries", this.isObject)) return entries;
    for (let at = this.at + HEAD; at < skip(this.at); at = skip(skip(at))) {
      entries.push(new Entry(new Value(at, this.owner), new Value(skip(at), this.owner)));
    }
    return entries;
  }

  has(name: string): bool {
    return this.canRead("has", this.isObject) && locate(this, name) !== 0;
  }

  /** Returns what a map or struct holds under a name. A missing field reads as null. */
  field(name: string): Value {
    const key = this.canRead("field", this.isObject) ? locate(this, name) : 0;
    return key ? new Value(skip(key), this.owner) : Value.NULL;
  }

  /**
   * Returns a copy of a map or struct that holds the value under a name, last if that is new.
   * Anything else counts as an empty map. To keep a schema in step, use `Data.set`.
   */
  with(name: string, value: Value): Value {
    if (!this.isObject) return Value.map([Value.string(name), value]);
    const key = locate(this, name);
    if (key) return splice(this, skip(key), skip(skip(key)), null, value);
    return splice(this, skip(this.at), skip(this.at), Value.string(name), value);
  }

  /** Returns the value less the entry of that name. */
  without(name: string): Value {
    const key = locate(this, name);
    return key ? splice(this, key, skip(skip(key)), null, null) : this;
  }

  equals(other: Value): bool {
    return this.size === other.size && memory.compare(this.at, other.at, this.size) === 0;
  }

  /** Returns the same value in memory of its own. */
  copy(): Value {
    const v = allocate(this.size);
    put(v.at, this);
    return v;
  }
}

function isInt(kind: Kind): bool {
  return (kind >= Kind.Int8 && kind <= Kind.Int64) || (kind >= Kind.Date && kind <= Kind.Timestamp);
}

/** Takes the zeros off the end first, so that 999.03 comes out the same at any scale. It changes `digits`. */
function decimalAsNumber(digits: Uint8Array, givenScale: i32): f64 {
  const isNegative = digits[0] >= 128;
  for (let i = digits.length - 1, carry = 1; isNegative && i >= 0; i--) {
    carry += 255 - <i32>digits[i];
    digits[i] = carry;
    carry >>= 8;
  }
  let scale = givenScale;
  while (scale > 0 && takeZeroOff(digits)) scale--;

  let n: f64 = 0;
  for (let i = 0; i < digits.length; i++) n = n * 256 + <f64>digits[i];
  const power = 10.0 ** Math.abs(<f64>scale);
  n = scale > 0 ? n / power : n * power;
  return isNegative ? -n : n;
}

/** Divides a big-endian number by 10, unless it is zero or that would leave a remainder. */
function takeZeroOff(digits: Uint8Array): bool {
  let rest = 0;
  let isZero = true;
  for (let i = 0; i < digits.length; i++) {
    rest = (rest * 256 + <i32>digits[i]) % 10;
    isZero = isZero && digits[i] === 0;
  }
  if (rest !== 0 || isZero) return false;
  for (let i = 0; i < digits.length; i++) {
    const part = rest * 256 + <i32>digits[i];
    digits[i] = part / 10;
    rest = part % 10;
  }
  return true;
}

function allocate(size: usize): Value {
  const owner = new ArrayBuffer(<i32>size);
  return new Value(changetype<usize>(owner), owner);
}

function fixed(kind: Kind, bits: i64): Value {
  const v = allocate(9);
  store<u8>(v.at, kind);
  store<i64>(v.at, bits, 1);
  return v;
}

function sized(kind: Kind, size: usize): Value {
  const v = allocate(HEAD + size);
  store<u8>(v.at, kind);
  store<u32>(v.at, size, 1);
  return v;
}

/** Copies a value to an address, and returns the one after it. */
function put(at: usize, value: Value | null): usize {
  if (!value) return at;
  memory.copy(at, value.at, value.size);
  return at + value.size;
}

function container(kind: Kind, elements: Value[]): Value {
  let size: usize = 0;
  for (let i = 0; i < elements.length; i++) size += elements[i].size;
  const v = sized(kind, size);
  for (let i = 0, at = v.at + HEAD; i < elements.length; i++) at = put(at, elements[i]);
  return v;
}

/** Returns a copy of a container that has the key and the value in place of what lies from start to end. */
function splice(from: Value, start: usize, end: usize, key: Value | null, value: Value | null): Value {
  const before = start - from.at - HEAD;
  const after = skip(from.at) - end;
  const v = sized(from.kind, before + (key ? key.size : 0) + (value ? value.size : 0) + after);
  memory.copy(v.at + HEAD, from.at + HEAD, before);
  memory.copy(put(put(v.at + HEAD + before, key), value), end, after);
  return v;
}

/** Returns the address of an entry's key, or 0. */
function locate(object: Value, name: string): usize {
  if (!object.isObject) return 0;
  const size = <u32>String.UTF8.byteLength(name);
  for (let at = object.at + HEAD, end = skip(object.at); at < end; at = skip(skip(at))) {
    if (load<u8>(at) === <u8>Kind.String && load<u32>(at, 1) === size && spells(at + HEAD, size, name)) return at;
  }
  return 0;
}

/** Compares UTF-8 with a name that has as many bytes, and allocates nothing when that is ASCII. */
function spells(at: usize, size: u32, name: string): bool {
  if (size !== <u32>name.length) return String.UTF8.decodeUnsafe(at, size) === name;
  for (let i: u32 = 0; i < size; i++) {
    if (load<u8>(at + i) !== load<u16>(changetype<usize>(name) + 2 * i)) return false;
  }
  return true;
}
