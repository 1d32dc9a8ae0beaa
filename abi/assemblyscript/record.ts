import { fail } from "./outcome";
import { schemas } from "./schema";
import { kindName, Value } from "./value";
import { Reader, Writer } from "./wire";

/** The parts of a record. Join them with `|`. */
export enum Part {
  None = 0,
  /** Topic, partition, offset and timestamp. */
  Meta = 1,
  Key = 2,
  Value = 4,
  Headers = 8,
  All = 15,
}

/** A value with its schema, if it has one. */
export class Data {
  private held: Value;
  private schema: u32 = 0;

  /** Makes one that has no schema. */
  constructor(content: Value = Value.NULL) {
    this.held = content;
  }

  get content(): Value {
    return this.held;
  }

  /** Returns what a map or struct holds under a name. A missing field reads as null. */
  field(name: string): Value {
    return this.held.field(name);
  }

  /**
   * Puts a value into a field of a map or struct. A struct's schema gains or retypes the field where it must.
   * That works for any scalar; a container must fit the schema that is there. Otherwise the record fails.
   */
  set(name: string, value: Value): void {
    if (this.editSchema(name, value)) this.held = this.held.with(name, value);
  }

  /** Takes a field out of a map or struct, and out of its schema. On anything else the record fails. */
  remove(name: string): void {
    if (this.editSchema(name, null)) this.held = this.held.without(name);
  }

  clone(): Data {
    const data = new Data(this.held);
    data.schema = this.schema;
    return data;
  }

  /** Is for the SDK. */
  read(from: Reader): Data {
    this.schema = from.number<u32>();
    this.held = from.value();
    return this;
  }

  /** Is for the SDK. */
  write(out: Writer): void {
    out.number<u32>(this.schema);
    out.value(this.held);
  }

  private editSchema(name: string, value: Value | null): bool {
    if (!this.held.isObject) {
      fail(`field "${name}" needs a map or a struct, but this is ${kindName(this.held.kind)}`);
      return false;
    }
    if (this.schema === 0) return true;
    const edited = schemas.edit(this.schema, name, value);
    if (edited !== 0) this.schema = edited;
    return edited !== 0;
  }
}

/** One named value of a record. Names may repeat. */
export class Header {
  constructor(
    public name: string,
    public data: Data,
  ) {}
}

/** One message on its way through a connector. A partition, offset or timestamp of -1 is none. */
export class Record {
  topic: string = "";
  partition: i32 = -1;
  /** Read only. */
  offset: i64 = -1;
  /** Milliseconds since 1970-01-01T00:00Z. */
  timestamp: i64 = -1;
  key: Data = new Data();
  value: Data = new Data();
  headers: Header[] = [];

  /** Returns the value of the last header of that name. A missing one reads as null. */
  header(name: string): Value {
    for (let i = this.headers.length - 1; i >= 0; i--) {
      if (this.headers[i].name === name) return this.headers[i].data.content;
    }
    return Value.NULL;
  }

  addHeader(name: string, value: Value): void {
    this.headers.push(new Header(name, new Data(value)));
  }

  /** Takes out every header of that name. */
  removeHeader(name: string): void {
    for (let i = this.headers.length - 1; i >= 0; i--) {
      if (this.headers[i].name === name) this.headers.splice(i, 1);
    }
  }

  /** Returns a copy that can be changed by itself. */
  clone(): Record {
    const r = new Record();
    r.topic = this.topic;
    r.partition = this.partition;
    r.offset = this.offset;
    r.timestamp = this.timestamp;
    r.key = this.key.clone();
    r.value = this.value.clone();
    r.headers = this.headers.map<Header>((h: Header): Header => new Header(h.name, h.data.clone()));
    return r;
  }
}

export function readRecord(from: Reader): Record {
  const r = new Record();
  const parts = from.number<u8>();
  if (parts & Part.Meta) {
    r.partition = from.number<i32>();
    r.offset = from.number<i64>();
    r.timestamp = from.number<i64>();
    r.topic = from.value().asString();
  }
  if (parts & Part.Key) r.key.read(from);
  if (parts & Part.Value) r.value.read(from);
  if (parts & Part.Headers) {
    for (let n = from.number<u32>(); n > 0; n--) {
      const name = from.value().asString();
      r.headers.push(new Header(name, new Data().read(from)));
    }
  }
  return r;
}

export function writeRecord(r: Record, parts: Part, out: Writer): void {
  out.number<u8>(<u8>parts);
  if (parts & Part.Meta) {
    out.number<i32>(r.partition);
    out.number<i64>(r.offset);
    out.number<i64>(r.timestamp);
    out.value(Value.string(r.topic));
  }
  if (parts & Part.Key) r.key.write(out);
  if (parts & Part.Value) r.value.write(out);
  if (parts & Part.Headers) {
    out.number<u32>(r.headers.length);
    for (let i = 0; i < r.headers.length; i++) {
      out.value(Value.string(r.headers[i].name));
      r.headers[i].data.write(out);
    }
  }
}
