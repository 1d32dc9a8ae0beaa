// The conformance suite's guest in AssemblyScript.

import {
  Data,
  drop,
  emit,
  Form,
  fail,
  Kind,
  Level,
  log,
  now,
  Part,
  Predicate,
  Provider,
  Record,
  register,
  retry,
  Setting,
  Settings,
  Transform,
  Value,
} from "./sdk";

export * from "./sdk/exports";

class TopicIs extends Predicate {
  private topic: string;

  constructor(settings: Settings) {
    super();
    this.topic = settings.string("topic");
    this.reads = Part.Meta;
  }

  test(record: Record): bool {
    if (record.topic === "undecided") fail("cannot tell");
    return record.topic === this.topic;
  }
}

class Echo extends Transform {
  private value: Value;

  constructor(s: Settings) {
    super();
    this.value = Value.array([
      Value.string(s.string("size")),
      Value.bool(s.has("secret")),
      Value.bool(s.boolean("flag")),
      Value.int(s.int("count")),
      Value.float(s.double("ratio")),
      Value.array(s.list("names").map<Value>((name: string): Value => Value.string(name))),
    ]);
    this.reads = Part.Key;
    this.writes = Part.Value;
    this.form = Form.Document;
    if (s.int("count") === 13) {
      s.refuse("count", "is unlucky");
      s.refuse("flag", "does not help");
    }
  }

  apply(record: Record): void {
    record.value = new Data(this.value);
  }
}

class Mask extends Transform {
  private stars: Value = Value.string("****");
  private region: Value = Value.string("eu");

  constructor(_settings: Settings) {
    super();
    this.writes = Part.Value;
  }

  apply(record: Record): void {
    record.value.set("card", this.stars);
    record.value.set("region", this.region);
  }
}

class Obey extends Transform {
  constructor(_settings: Settings) {
    super();
  }

  apply(r: Record): void {
    const key = r.key;
    const command = r.topic;
    if (command === "set") r.value.set(key.field("name").asString(), key.field("value"));
    if (command === "remove") r.value.remove(key.field("name").asString());
    if (command === "rebuild") r.value = new Data(rebuild(r.value.content));
    if (command === "swap") {
      r.key = r.value;
      r.value = key;
    }
    if (command === "move") move(r);
    if (command === "split") split(r);
    if (command === "drop") drop();
    if (command === "fail") {
      emit(r);
      fail(`failed ${key.content.asString()}`);
      drop();
    }
    if (command === "retry") retry(`later ${key.content.asString()}`);
    if (command === "log") log(Level.Warn, key.content.asString());
    if (command === "now") r.timestamp = Math.random() < 1 ? now() : 0;
    if (command === "panic") notInlined[0](key.content.asString());
    if (command === "number") readNumber(r);
    if (command === "int") r.value = new Data(Value.int(r.value.content.asInt()));
    if (command === "sum") r.value = new Data(Value.int(sum(r.value.content.asBytes())));
  }
}

function readNumber(r: Record): void {
  if (r.value.content.isNumber) r.value = new Data(Value.float(r.value.content.asNumber()));
  else fail("no number");
}

function move(r: Record): void {
  r.key = new Data(r.value.field("customer").field("id"));
  r.topic = `moved.${r.key.content.asString()}`;
  r.partition++;
  r.timestamp += r.offset;
  r.removeHeader("secret");
  r.addHeader("copy", r.header("trace"));
}

function split(r: Record): void {
  const items = r.value.content.items();
  for (let i = 0; i < items.length; i++) {
    r.topic = items[i].asString();
    r.addHeader("part", items[i]);
    emit(r);
    r.headers.pop();
  }
  r.topic = "rest";
  if (r.key.content.isNull) drop();
}

function explode(why: string): void {
  throw new Error(why);
}

const notInlined: Array<(why: string) => void> = [explode];

function sum(bytes: Uint8Array): i64 {
  let sums = i32x4.splat(0);
  for (let i = 0; i + 16 <= bytes.length; i += 16) {
    const lanes = i8x16.min_u(v128.load(bytes.dataStart + i), i8x16.splat(<i8>200));
    sums = i32x4.add(sums, i32x4.extadd_pairwise_i16x8_u(i16x8.extadd_pairwise_i8x16_u(lanes)));
  }
  sums = i32x4.add(sums, i32x4.shuffle(sums, sums, 2, 3, 0, 1));
  return i32x4.extract_lane(sums, 0) + i32x4.extract_lane(sums, 1);
}

function rebuild(v: Value): Value {
  switch (v.kind) {
    case Kind.Null:
      return Value.NULL;
    case Kind.Boolean:
      return Value.bool(v.asBool());
    case Kind.Float32:
    case Kind.Float64:
      return Value.float(v.asFloat(), v.kind);
    case Kind.String:
      return Value.string(v.asString());
    case Kind.Bytes:
      return Value.bytes(v.asBytes());
    case Kind.Decimal:
      return Value.decimal(v.asBytes(), v.scale);
    case Kind.Array:
      return Value.array(v.items().map<Value>((item: Value): Value => rebuild(item)));
    case Kind.Map:
    case Kind.Struct: {
      const entries = v.entries();
      const elements: Value[] = [];
      for (let i = 0; i < entries.length; i++) {
        elements.push(rebuild(entries[i].key));
        elements.push(rebuild(entries[i].value));
      }
      return Value.map(elements);
    }
    default:
      return Value.int(v.asInt(), v.kind);
  }
}

register("conformance", "1.2.3", [
  Provider.transform<Obey>("Obey").alias("Do").doc("Does what the topic says, with the key as its argument."),
  Provider.predicate<TopicIs>("TopicIs").setting(Setting.string("topic").required()),
  Provider.mapper<Echo>("Echo")
    .setting(Setting.string("size").doc("How größe.").default("small").choices(["small", "large"]))
    .setting(Setting.password("secret"))
    .setting(Setting.boolean("flag").deprecated("size"))
    .setting(Setting.int("count").range(-1, 0x100_0000_0000))
    .setting(Setting.double("ratio"))
    .setting(Setting.list("names")),
  Provider.transform<Mask>("Mask"),
]);
