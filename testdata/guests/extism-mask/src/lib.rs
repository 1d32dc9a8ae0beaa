//! An Extism plugin that masks one field of a value. As a predicate, it holds for the values that have the field.

use extism_pdk::{config, plugin_fn, warn, Error, FnResult, Json, Memory};
use serde_json::{json, Value};

fn field() -> Result<String, Error> {
    config::get("field")?.ok_or_else(|| Error::msg("field is required"))
}

#[plugin_fn]
pub fn configure() -> FnResult<()> {
    // Without WASI there is no standard error, so a panic's message would be lost.
    std::panic::set_hook(Box::new(|panic| {
        if let Ok(message) = Memory::from_bytes(panic.to_string()) {
            unsafe { extism_pdk::extism::error_set(message.offset()) }
        }
    }));
    field()?;
    Ok(())
}

#[plugin_fn]
pub fn transform(Json(mut record): Json<Value>) -> FnResult<Json<Value>> {
    let mut value: Value = record["value"].take();
    match value.get_mut(field()?) {
        Some(found) => *found = mask(found),
        None => {
            warn!("a record has nothing to mask");
            return Err(Error::msg("the field is missing").into());
        }
    }
    Ok(Json(json!({ "value": value })))
}

#[plugin_fn]
pub fn predicate(Json(record): Json<Value>) -> FnResult<Json<bool>> {
    Ok(Json(record["value"].get(field()?).is_some()))
}

#[inline(never)]
fn mask(text: &Value) -> Value {
    "*".repeat(text.as_str().expect("only text is masked").len()).into()
}
