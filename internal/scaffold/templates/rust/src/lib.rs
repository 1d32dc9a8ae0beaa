//! MyTransform is a Ferrule transform.

use ferrule::{Parts, Provider, Setting, SettingError, Settings, Stage};

ferrule::plugin!(
    "my-transform",
    env!("CARGO_PKG_VERSION"),
    Provider::transform("MyTransform", add_field)
        .alias("my-transform")
        .doc("Adds a field to the value.")
        .setting(
            Setting::string("field")
                .default("greeting")
                .doc("The field to add.")
        ),
);

fn add_field(settings: &Settings) -> Result<Stage, SettingError> {
    let field = settings.string("field");
    let stage = Stage::apply(move |record| {
        if record.value.is_null() {
            return Ok(()); // A tombstone stays one.
        }
        record.value.set(&field, "hello")
    });
    Ok(stage.writes(Parts::VALUE))
}
