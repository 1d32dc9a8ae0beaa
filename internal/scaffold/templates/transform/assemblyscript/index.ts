// MyPlugin is a Ferrule transform.

import { Part, Provider, Record, register, Setting, Settings, Transform, Value } from "./sdk";

export * from "./sdk/exports";

class AddField extends Transform {
  private field: string;

  constructor(settings: Settings) {
    super();
    this.field = settings.string("field");
    this.writes = Part.Value;
  }

  apply(record: Record): void {
    if (record.value.content.isNull) return; // A tombstone stays one.
    record.value.set(this.field, Value.string("hello"));
  }
}

register("my-plugin", "0.1.0", [
  Provider.transform<AddField>("MyPlugin")
    .alias("my-plugin")
    .doc("Adds a field to the value.")
    .setting(Setting.string("field").default("greeting").doc("The field to add.")),
]);
