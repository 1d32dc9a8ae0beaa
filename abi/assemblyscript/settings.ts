import { Value } from "./value";

export function strings(items: string[]): Value {
  return Value.array(items.map<Value>((item: string): Value => Value.string(item)));
}

/** Describes one line of a config. The host checks and converts the user's text by it. */
export class Setting {
  /** Is for the SDK. */
  description: Value;

  private constructor(name: string, type: string) {
    this.description = Value.map().with("name", Value.string(name)).with("type", Value.string(type));
  }

  static string(name: string): Setting {
    return new Setting(name, "string");
  }

  /** Declares a string that is never shown. */
  static password(name: string): Setting {
    return new Setting(name, "password");
  }

  static boolean(name: string): Setting {
    return new Setting(name, "boolean");
  }

  static int(name: string): Setting {
    return new Setting(name, "int");
  }

  static double(name: string): Setting {
    return new Setting(name, "double");
  }

  /** Declares a list of strings, split at commas. */
  static list(name: string): Setting {
    return new Setting(name, "list");
  }

  doc(doc: string): Setting {
    return this.with("doc", Value.string(doc));
  }

  /** Gives its default, as a user would write it. */
  default(text: string): Setting {
    return this.with("default", Value.string(text));
  }

  /** Says that it must be given, and not be empty. */
  required(): Setting {
    return this.with("required", Value.bool(true));
  }

  /** Says what a string may be, in any case. */
  choices(choices: string[]): Setting {
    return this.with("choices", strings(choices));
  }

  /** Bounds an int. */
  range(least: i64, most: i64): Setting {
    return this.with("min", Value.int(least)).with("max", Value.int(most));
  }

  /** Says what to use instead. */
  deprecated(instead: string): Setting {
    return this.with("deprecated", Value.string(instead));
  }

  private with(key: string, value: Value): Setting {
    this.description = this.description.with(key, value);
    return this;
  }
}

/** A stage's settings, checked. One that is not given and has no default reads as empty, zero or false. */
export class Settings {
  /** Is for the SDK. */
  readonly refusals: Value[] = [];

  constructor(private readonly values: Value) {}

  /** Reports whether the setting is given or has a default. */
  has(name: string): bool {
    return this.values.has(name);
  }

  /** Returns a string or password. */
  string(name: string): string {
    return this.values.field(name).asString();
  }

  boolean(name: string): bool {
    return this.values.field(name).asBool();
  }

  int(name: string): i64 {
    return this.values.field(name).asInt();
  }

  double(name: string): f64 {
    return this.values.field(name).asFloat();
  }

  list(name: string): string[] {
    const items = this.values.field(name).items();
    return items.map<string>((item: Value): string => item.asString());
  }

  /** Says what is wrong with a setting, so that the stage is not used. Call it from the stage's constructor. */
  refuse(name: string, message: string): void {
    this.refusals.push(Value.map().with("setting", Value.string(name)).with("message", Value.string(message)));
  }
}
