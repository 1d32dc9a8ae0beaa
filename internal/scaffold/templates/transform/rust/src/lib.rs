//! MyPlugin is a Ferrule transform.

use ferrule::{Fields, Parts, Provider, Setting, SettingError, Settings, Stage};

ferrule::plugin!(
    "my-plugin",
    env!("CARGO_PKG_VERSION"),
    Provider::transform("MyPlugin", add_field)
        .alias("my-plugin")
        .doc("Adds a field to the value.")
        .setting(
            Setting::string("field")
                .default("greeting")
                .doc("The field to add.")
        ),
);

fn add_field(settings: &Settings) -> Result<Stage, SettingError> {
    // Name each field that the stage uses, and the host converts no other. To read one, use `add`.
    let mut fields = Fields::new();
    let field = fields.add_unread([settings.string("field")]);
    let stage = Stage::apply(move |record| {
        if record.value.is_null() {
            return Ok(()); // A tombstone stays one.
        }
        field.set(record, "hello")
    });
    Ok(stage.writes(Parts::VALUE).fields(fields))
}
