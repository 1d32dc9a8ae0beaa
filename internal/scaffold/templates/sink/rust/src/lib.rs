//! MyPlugin is a Ferrule sink.

use ferrule::{Batch, Error, Form, Provider, Record, Request, Result, Sink};
use ferrule::{Setting, SettingError, Settings, Stage};

ferrule::plugin!(
    "my-plugin",
    env!("CARGO_PKG_VERSION"),
    Provider::sink("MyPlugin", new_sink)
        .alias("my-plugin")
        .doc("Posts the records' values as a JSON array.")
        .setting(
            Setting::int("records.per.request")
                .default("100")
                .range(1..=10_000)
                .doc("The most records in one request.")
        ),
);

fn new_sink(settings: &Settings) -> Result<Stage, SettingError> {
    // The host joins the bodies of neighbouring requests. The response's status says what becomes of
    // their records. For an API that answers for each record, add a `judge`.
    let size = settings.int("records.per.request") as u32;
    let batch = Batch::new(size).prefix("[").separator(",").suffix("]");
    Ok(Sink::new(encode).form(Form::Json).batch(batch).stage())
}

/// Makes the request for one record, whose value is JSON text.
fn encode(record: &Record) -> Result<Request> {
    if record.value.is_null() {
        return Err(Error::Drop); // This API has no way to delete, so a tombstone is skipped.
    }
    Ok(Request::new()
        .method("POST")
        .header("Content-Type", "application/json")
        .body(&record.value))
}
