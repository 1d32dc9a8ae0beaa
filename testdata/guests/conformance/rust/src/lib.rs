//! The conformance suite's guest in Rust.

use std::arch::wasm32::*;

use ferrule::*;

plugin!(
    "conformance",
    "1.2.3",
    Provider::transform("Obey", |_| Ok(Stage::apply(obey)))
        .alias("Do")
        .doc("Does what the topic says, with the key as its argument."),
    Provider::predicate("TopicIs", topic_is).setting(Setting::string("topic").required()),
    Provider::mapper("Echo", echo)
        .setting(Setting::string("size").doc("How größe.").default("small").choices(&["small", "large"]))
        .setting(Setting::password("secret"))
        .setting(Setting::boolean("flag").deprecated("size"))
        .setting(Setting::int("count").range(-1..=1 << 40))
        .setting(Setting::double("ratio"))
        .setting(Setting::list("names")),
    Provider::transform("Mask", |_| Ok(Stage::apply(mask).writes(Parts::VALUE))),
    Provider::transform("Script", script).setting(Setting::list("lines")),
    Provider::predicate("HasField", has_field).setting(Setting::string("path")),
);

fn topic_is(settings: &Settings) -> Result<Stage, SettingError> {
    let topic = settings.string("topic");
    let stage = Stage::test(move |record| match &*record.topic {
        "undecided" => Err("cannot tell".into()),
        other => Ok(other == topic),
    });
    Ok(stage.reads(Parts::META))
}

fn echo(s: &Settings) -> Result<Stage, SettingError> {
    if s.int("count") == 13 {
        return Err(SettingError::new("count", "is unlucky").and("flag", "does not help"));
    }
    let value = ValueBuf::array([
        s.string("size").into(),
        s.has("secret").into(),
        s.boolean("flag").into(),
        s.int("count").into(),
        s.double("ratio").into(),
        ValueBuf::array(s.list("names")),
    ]);
    let stage = Stage::apply(move |record| {
        record.value = value.clone().into();
        Ok(())
    });
    Ok(stage.reads(Parts::KEY).writes(Parts::VALUE).form(Form::Document))
}

fn mask(record: &mut Record) -> Result {
    record.value.set("card", "****")?;
    record.value.set("region", "eu")
}

/// Names the field of each line, which is a verb and a path, and does the lines in order.
fn script(settings: &Settings) -> Result<Stage, SettingError> {
    let mut fields = Fields::new();
    let mut lines = Vec::new();
    for line in settings.list("lines") {
        let (verb, path) = line.split_once(' ').unwrap_or((&line, "none"));
        let field = match verb {
            "get" | "extract" => fields.add(path.split('.')),
            _ => fields.add_unread(path.split('.')),
        };
        lines.push((verb.to_owned(), field));
    }
    let stage = Stage::apply(move |record| lines.iter().try_for_each(|(verb, field)| do_line(record, verb, field)));
    Ok(stage.writes(Parts::VALUE | Parts::HEADERS).reads(Parts::KEY).fields(fields))
}

fn do_line(r: &mut Record, verb: &str, field: &Field) -> Result {
    match verb {
        "get" => r.headers.push(Header::new("got", field.get(r).map_or("missing".into(), ValueBuf::from))),
        "set" => field.set(r, ValueBuf::from(&*r.key))?,
        "delete" => field.remove(r)?,
        "extract" => r.value = field.get(r).into(),
        "emit" => r.emit(r.clone()),
        "drop" => return Err(Error::Drop),
        "fail" => return Err("told to".into()),
        "extract-unread" => r.value = field.get(r).into(),
        "read-directly" => r.value = r.value.field("a").into(),
        "set-directly" => r.value.set("a", 1)?,
        "copy-to-header" => r.headers.push(Header::new("copy", r.value.clone())),
        "wrap" => r.value = ValueBuf::array([&*r.value]).into(),
        _ => {}
    }
    Ok(())
}

fn has_field(settings: &Settings) -> Result<Stage, SettingError> {
    let mut fields = Fields::new();
    let field = fields.add_unread(settings.string("path").split('.'));
    Ok(Stage::test(move |record| Ok(field.exists(record))).reads(Parts::VALUE).fields(fields))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn obey(r: &mut Record) -> Result {
    match &*r.topic {
        "set" => r.value.set(text(r.key.field("name")), r.key.field("value"))?,
        "remove" => r.value.remove(text(r.key.field("name")))?,
        "rebuild" => r.value = rebuild(&r.value).into(),
        "swap" => std::mem::swap(&mut r.key, &mut r.value),
        "move" => {
            r.key = r.value.field("customer").field("id").into();
            r.topic = format!("moved.{}", text(&r.key)).into();
            r.partition = r.partition.map(|partition| partition + 1);
            r.timestamp = r.timestamp.zip(r.offset).map(|(timestamp, offset)| timestamp + offset);
            r.headers.retain(|header| header.name != "secret");
            r.headers.push(Header::new("copy", r.header("trace").map(|trace| &**trace)));
        }
        "split" => {
            for item in r.value.clone().items() {
                let mut part = r.clone();
                part.topic = text(item).to_owned().into();
                part.headers.push(Header::new("part", item));
                r.emit(part);
            }
            r.topic = "rest".into();
            if r.key.is_null() {
                return Err(Error::Drop);
            }
        }
        "drop" => return Err(Error::Drop),
        "fail" => {
            r.emit(r.clone());
            return Err(format!("failed {}", text(&r.key)).into());
        }
        "retry" => return Err(Error::Retry(format!("later {}", text(&r.key)))),
        "log" => log(Level::Warn, text(&r.key)),
        "now" => r.timestamp = Some(now()),
        "panic" => explode(text(&r.key)),
        "number" => r.value = r.value.as_number().ok_or("no number")?.into(),
        "int" => r.value = r.value.as_i64().expect("as_i64 cannot read float64").into(),
        "sum" => r.value = sum(r.value.as_bytes().unwrap_or_default()).into(),
        _ => {}
    }
    Ok(())
}

#[inline(never)]
fn explode(why: &str) {
    panic!("{why}");
}

#[target_feature(enable = "simd128")]
fn sum(bytes: &[u8]) -> i64 {
    let mut sums = u32x4_splat(0);
    for chunk in bytes.chunks_exact(16) {
        // SAFETY: the chunk has 16 bytes.
        let lanes = u8x16_min(unsafe { v128_load(chunk.as_ptr().cast()) }, u8x16_splat(200));
        sums = u32x4_add(sums, u32x4_extadd_pairwise_u16x8(u16x8_extadd_pairwise_u8x16(lanes)));
    }
    sums = u32x4_add(sums, u32x4_shuffle::<2, 3, 0, 1>(sums, sums));
    (u32x4_extract_lane::<0>(sums) + u32x4_extract_lane::<1>(sums)).into()
}

fn rebuild(v: &Value) -> ValueBuf {
    match v.kind() {
        Kind::Null | Kind::Boolean => v.as_bool().into(),
        Kind::Float32 => v.as_f64().map(|f| f as f32).into(),
        Kind::Float64 => v.as_f64().into(),
        Kind::String => v.as_str().into(),
        Kind::Bytes => v.as_bytes().into(),
        Kind::Decimal => v.as_decimal().map(|(unscaled, scale)| ValueBuf::decimal(unscaled, scale)).into(),
        Kind::Array => ValueBuf::array(v.items().map(rebuild)),
        Kind::Map | Kind::Struct => ValueBuf::map(v.entries().map(|(key, value)| (rebuild(key), rebuild(value)))),
        kind => v.as_i64().map(|n| ValueBuf::int(kind, n)).into(),
    }
}
