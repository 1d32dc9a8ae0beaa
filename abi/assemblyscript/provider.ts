import { Part, Record } from "./record";
import { Setting, Settings, strings } from "./settings";
import { Value } from "./value";

/** The shape in which a stage gets a record's key and value, and hands them back. */
export enum Form {
  /** What the converter read, with its schema. */
  Value,
  /** JSON's data model, with no schema. */
  Document,
  /** That document as one string of JSON text. */
  Json,
  /** What is on the topic, or what the converter would put there. */
  Bytes,
}

/** A configured provider. Unless it names the parts that it uses, it reads and writes them all. */
export abstract class Stage {
  /** The parts that it only reads. The host leaves out those that no stage uses. */
  reads: Part = Part.None;
  /** The parts that it changes. A change to another is lost. */
  writes: Part = Part.None;
  form: Form = Form.Value;

  /** Is for the SDK, and answers whether the record goes on. */
  abstract run(record: Record): bool;
}

/** Extend it for every role but a predicate, with a constructor that takes `Settings`. */
export abstract class Transform extends Stage {
  /** Changes the record. See also `drop`, `emit`, `fail` and `retry`. */
  abstract apply(record: Record): void;

  run(record: Record): bool {
    this.apply(record);
    return true;
  }
}

/** Extend it with a constructor that takes `Settings`. */
export abstract class Predicate extends Stage {
  abstract test(record: Record): bool;

  run(record: Record): bool {
    return this.test(record);
  }
}

/** One transform, predicate, mapper or decoder: its type name, and the class of its stages. */
export class Provider {
  readonly types: string[] = [];
  private text: string = "";
  private settings: Value[] = [];

  private constructor(
    readonly role: string,
    readonly make: (settings: Settings) => Stage,
  ) {}

  static transform<T extends Transform>(type: string): Provider {
    return new Provider("transform", (settings: Settings): Stage => instantiate<T>(settings)).alias(type);
  }

  static predicate<T extends Predicate>(type: string): Provider {
    return new Provider("predicate", (settings: Settings): Stage => instantiate<T>(settings)).alias(type);
  }

  /** Provides what turns a record into the value that a sink sends. */
  static mapper<T extends Transform>(type: string): Provider {
    return new Provider("mapper", (settings: Settings): Stage => instantiate<T>(settings)).alias(type);
  }

  /** Provides what turns the bytes that a source got into a record. */
  static decoder<T extends Transform>(type: string): Provider {
    return new Provider("decoder", (settings: Settings): Stage => instantiate<T>(settings)).alias(type);
  }

  /** Gives it another type name. */
  alias(type: string): Provider {
    this.types.push(type);
    return this;
  }

  doc(doc: string): Provider {
    this.text = doc;
    return this;
  }

  setting(setting: Setting): Provider {
    this.settings.push(setting.description);
    return this;
  }

  /** Is for the SDK. */
  describe(): Value {
    return Value.map()
      .with("role", Value.string(this.role))
      .with("types", strings(this.types))
      .with("doc", Value.string(this.text))
      .with("settings", Value.array(this.settings));
  }
}
