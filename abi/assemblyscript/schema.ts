// The table of schemas that host and guest share. A schema stays the value that defined it.

import { fail } from "./outcome";
import { Kind, kindName, Value } from "./value";
import { Reader, Writer } from "./wire";

/** Is set in the ids that a guest gives out. */
const GUEST: u32 = 0x80000000;
/** Edits that leave a schema as it is define nothing, so the host's bound on the table does not cover them. */
const MAX_EDITS: i32 = 4096;

class Schemas {
  private hosts: Value[] = [];
  private own: Value[] = [];
  /** How many of its own the host has. */
  private sent: i32 = 0;
  private edits: Map<string, u32> = new Map<string, u32>();

  forget(): void {
    this.hosts = [];
    this.own = [];
    this.sent = 0;
    this.edits.clear();
  }

  read(start: usize, end: usize): void {
    for (const from = new Reader(start); from.at < end; ) this.hosts.push(from.value().copy());
  }

  write(out: Writer): void {
    for (; this.sent < this.own.length; this.sent++) out.value(this.own[this.sent]);
  }

  /** Returns the schema of a map or struct whose field holds the value, or is gone. It returns 0 on failing. */
  edit(id: u32, name: string, value: Value | null): u32 {
    const from = (id & GUEST ? this.own : this.hosts)[(id & ~GUEST) - 1];
    if (from.has("values")) return !value || fits(from.field("values"), value) ? id : misfit(name, value);
    if (value && value.kind >= Kind.Array)
      return fits(from.field("fields").field(name), value) ? id : misfit(name, value);

    const scale = value !== null && value.kind === Kind.Decimal ? value.scale : 0;
    const edit = value ? `${id} ${value.kind} ${scale} ${name}` : `${id} - ${name}`;
    if (this.edits.has(edit)) return this.edits.get(edit);
    if (value !== null && value.isNull && !from.field("fields").has(name)) return misfit(name, Value.NULL);
    const fields = retype(from.field("fields"), name, value);
    const to = fields ? GUEST | this.own.push(from.without("default").with("fields", fields)) : id;
    if (this.edits.size === MAX_EDITS) this.edits.clear();
    this.edits.set(edit, to);
    return to;
  }
}

export const schemas: Schemas = new Schemas();

/** Returns a struct's new fields, or null when the old ones will do. */
function retype(fields: Value, name: string, value: Value | null): Value | null {
  const field = fields.field(name);
  if (!value) return field.isNull ? null : fields.without(name);
  if (!value.isNull) return fits(field, value) ? null : fields.with(name, schemaOf(value));
  return field.field("optional").asBool() ? null : fields.with(name, field.with("optional", Value.bool(true)));
}

function misfit(name: string, value: Value): u32 {
  fail(`field "${name}": the schema has no place for this ${kindName(value.kind)}`);
  return 0;
}

const LOGICAL_KINDS: Kind[] = [Kind.Decimal, Kind.Date, Kind.Time, Kind.Timestamp];
const LOGICAL_TYPES: string[] = ["bytes", "int32", "int32", "int64"];
const LOGICAL_NAMES: string[] = ["Decimal", "Date", "Time", "Timestamp"].map<string>(
  (name: string): string => `org.apache.kafka.connect.data.${name}`,
);

/** Returns an optional schema for a scalar. */
function schemaOf(value: Value): Value {
  const logical = LOGICAL_KINDS.indexOf(value.kind);
  let schema = Value.map().with("optional", Value.bool(true));
  if (logical < 0) return schema.with("type", Value.string(kindName(value.kind)));
  if (value.kind === Kind.Decimal) {
    schema = schema.with("parameters", Value.map().with("scale", Value.string(value.scale.toString())));
  }
  return schema
    .with("type", Value.string(LOGICAL_TYPES[logical]))
    .with("name", Value.string(LOGICAL_NAMES[logical]))
    .with("version", Value.int(1));
}

/** Reports whether the host will take the value for one of the schema. */
function fits(schema: Value, value: Value): bool {
  if (value.isNull) return true;
  const type = schema.field("type").asString();
  const logical = LOGICAL_NAMES.indexOf(schema.field("name").asString());
  if (logical >= 0 && type === LOGICAL_TYPES[logical]) return value.kind === LOGICAL_KINDS[logical];
  if (type !== kindName(value.kind)) return false;

  if (value.kind === Kind.Array) {
    const items = value.items();
    for (let i = 0; i < items.length; i++) {
      if (!fits(schema.field("values"), items[i])) return false;
    }
  }
  if (!value.isObject) return true;
  const entries = value.entries();
  const fields = schema.field("fields").entries();
  if (value.kind === Kind.Struct && entries.length !== fields.length) return false;
  for (let i = 0; i < entries.length; i++) {
    const entry = entries[i];
    const fit =
      value.kind === Kind.Struct
        ? entry.key.equals(fields[i].key) && fits(fields[i].value, entry.value)
        : fits(schema.field("keys"), entry.key) && fits(schema.field("values"), entry.value);
    if (!fit) return false;
  }
  return true;
}
