//! MyPlugin is a Ferrule source.

use std::time::Duration;

use ferrule::{Entry, Kind, Page, Poll, Provider, Request, Result, Source};
use ferrule::{Setting, SettingError, Settings, Stage, Value, ValueBuf};

/// How long the host waits after a response that has no orders.
const IDLE: Duration = Duration::from_secs(5);

ferrule::plugin!(
    "my-plugin",
    env!("CARGO_PKG_VERSION"),
    Provider::source("MyPlugin", new_source)
        .alias("my-plugin")
        .doc("Polls an API for the orders that come after the last one it has read.")
        .setting(
            Setting::string("topic")
                .required()
                .doc("The topic to write to.")
        ),
);

fn new_source(settings: &Settings) -> Result<Stage, SettingError> {
    let topic = settings.string("topic");
    let source = Source::new(next, move |_, response| page_of(response.document, &topic));
    Ok(source.reads_json().stage())
}

/// Says what to fetch. The offset is null at the first start.
fn next(offset: &Value) -> Result<Poll> {
    let mut request = Request::new();
    if let Some(after) = offset.field("after").as_str() {
        request = request.query("after", after);
    }
    Ok(Poll::Request(request))
}

/// Makes a record of each order. The host stores a record's offset once Kafka has the record.
fn page_of(orders: &Value, topic: &str) -> Result<Page> {
    if orders.kind() != Kind::Array {
        return Err("the response is not an array of orders; check http.url".into());
    }
    let mut page = Page::default();
    for order in orders.items() {
        let id = order.get("orderId").and_then(Value::as_str).ok_or(
            "an order has no orderId that is a string, so the source cannot resume after it",
        )?;
        page.entries.push(Entry {
            key: id.into(),
            offset: Some(ValueBuf::map([("after", id)])),
            ..Entry::new(topic, order)
        });
    }
    if page.entries.is_empty() {
        page.wait = IDLE;
    }
    Ok(page)
}
