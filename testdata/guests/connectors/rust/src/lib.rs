//! This guest uses all that the Rust SDK has for sinks, sources and lookups. The one in Go does exactly the same.

use std::time::Duration;

use ferrule::*;

plugin!(
    "connectors",
    "1",
    Provider::sink("test.Single", new_single).fills_variables(),
    Provider::sink("test.Bulk", new_bulk).setting(Setting::string("bulk.separator").keeps_space()),
    Provider::sink("test.Miscast", new_twice),
    Provider::source("test.Pages", new_pages),
    Provider::transform("test.Twice", new_twice),
    Provider::transform("test.Number", new_number),
    Provider::transform("test.Replace", new_replace),
    Provider::transform("test.Careless", new_careless),
    Provider::predicate("test.Known", new_known),
);

fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object.field(name).as_str().unwrap_or_default()
}

/// Makes the request that a record describes. A variable is the field of that name.
fn new_single(settings: &Settings) -> Result<Stage, SettingError> {
    let variables = settings.variables();
    if let Some(unknown) = variables.iter().find(|variable| variable.text == "unknown") {
        return Err(SettingError::new(&unknown.setting, "has an unknown variable"));
    }
    let Surroundings { tolerates_errors, guesses_header_types, .. } = settings.surroundings();
    let sink = Sink::new(move |r| {
        match text(&r.value, "do") {
            "drop" => return Err(Error::Drop),
            "fail" => return Err("told to fail".into()),
            _ => {}
        }
        let target = match text(&r.value, "link") {
            "" => Request::new().query("headers", r.headers.len().to_string()),
            link => Request::new().link(link),
        };
        let request = target
            .method(text(&r.value, "method"))
            .header("X-Origin", origin().id())
            .header("X-Surroundings", format!("{tolerates_errors} {guesses_header_types}"))
            .path(r.value.field("path").items().filter_map(Value::as_str))
            .variables(variables.iter().map(|variable| r.value.field(&variable.text)));
        Ok(r.value.field("body").items().fold(request, Request::body))
    });
    Ok(sink.stage())
}

/// Sends values as they are on the topic, in batches. Their first bytes order them.
fn new_bulk(settings: &Settings) -> Result<Stage, SettingError> {
    let sink = Sink::new(|r| {
        let bytes = r.value.as_bytes().ok_or("the value is no bytes")?;
        Ok(Request::new().body(&r.value).key(&bytes[..1]))
    });
    let batch = Batch::new(4).max_bytes(40).prefix("<").separator(&settings.string("bulk.separator")).suffix(">");
    Ok(sink.reads(Parts::VALUE).form(Form::Bytes).batch(batch).judge(judge).reads_json().stage())
}

/// Takes a response that lists a status for each record.
fn judge(response: &Response, judgements: &mut [Judgement]) {
    let why = response.header("X-Why").unwrap_or_default();
    for (status, judgement) in response.document.items().zip(judgements) {
        judgement.outcome = Outcome::of(status.as_i64().unwrap_or_default() as u16);
        if judgement.outcome != Outcome::Done {
            judgement.message = format!("{} got {why}, and may repeat: {}", response.method, judgement.may_repeat);
        }
    }
}

/// Reads pages such as `{"items": ["a", "b"], "next": "2"}`. It waits once before its first request.
fn new_pages(_: &Settings) -> Result<Stage, SettingError> {
    let mut has_waited = false;
    let next = move |offset: &Value| {
        if !has_waited {
            has_waited = true;
            return Ok(Poll::Wait(Duration::ZERO));
        }
        Ok(Poll::Request(Request::new().query("page", text(offset, "page"))))
    };
    Ok(Source::new(next, parse).reads_json().statuses([410]).stage())
}

fn parse(offset: &Value, response: &Response) -> Result<Page> {
    let mut page = Page { wait: Duration::from_millis(10), ..Page::default() };
    if response.status == 410 {
        page.offset = Some(offset_of(&format!("{}-{}", text(offset, "page"), std::str::from_utf8(response.body)?)));
        return Ok(page);
    }
    match text(response.document, "error") {
        "" => {}
        "busy" => return Err(Error::Retry("busy".to_owned())),
        error => return Err(error.into()),
    }
    page.entries = response.document.field("items").items().map(|item| entry_of(item, response)).collect();
    page.offset = response.document.field("next").as_str().map(offset_of);
    Ok(page)
}

fn entry_of(item: &Value, response: &Response) -> Entry {
    let Some(name) = item.as_str() else {
        return Entry::failed(item, "the item is no string");
    };
    Entry {
        key: format!("key-{name}").into(),
        headers: vec![Header::new("tag", response.header("etag").unwrap_or_default())],
        timestamp: Some(1234),
        offset: Some(offset_of(&format!("after-{name}"))),
        ..Entry::new("in", item)
    }
}

fn offset_of(page: &str) -> ValueBuf {
    ValueBuf::map([("page", page)])
}

fn new_twice(_: &Settings) -> Result<Stage, SettingError> {
    Ok(Stage::apply(|r| {
        r.emit(r.clone());
        Ok(())
    }))
}

/// Gives each record that it sees the next number, as its key.
fn new_number(_: &Settings) -> Result<Stage, SettingError> {
    let mut seen = 0;
    let stage = Stage::apply(move |r| {
        seen += 1;
        r.key = seen.to_string().into();
        Ok(())
    });
    Ok(stage.writes(Parts::KEY))
}

/// Replaces the value with what the lookup has for its field k.
fn new_replace(_: &Settings) -> Result<Stage, SettingError> {
    let lookup = Lookup::new("l");
    let mut fields = Fields::new();
    let key = fields.add(["k"]);
    let stage = Stage::apply(move |r| {
        r.value = lookup.get(r, key.get(r))?;
        Ok(())
    });
    Ok(stage.writes(Parts::VALUE).fields(fields))
}

/// Puts what the lookup has for the field k into the field v, and emits a copy. It ignores its lookup's error.
/// With no answer, it goes on, drops the record or fails it, as the field "else" says.
fn new_careless(_: &Settings) -> Result<Stage, SettingError> {
    let lookup = Lookup::new("l");
    Ok(Stage::apply(move |r| {
        let answer = lookup.get(r, r.value.field("k")).unwrap_or_default();
        r.value.set("v", &answer)?;
        r.emit(r.clone());
        match text(&r.value, "else") {
            "drop" if answer.is_null() => Err(Error::Drop),
            "fail" if answer.is_null() => Err("there is no answer".into()),
            _ => Ok(()),
        }
    }))
}

/// Holds if the lookup has the field k. It ignores its lookup's error too.
fn new_known(_: &Settings) -> Result<Stage, SettingError> {
    let lookup = Lookup::new("l");
    Ok(Stage::test(move |r| Ok(!lookup.get(r, r.value.field("k")).unwrap_or_default().is_null())))
}
