//! The functions that the host calls.

use std::cell::RefCell;

use crate::provider::Purpose;
use crate::{
    batch, host, lookup, Fields, Form, Parts, Provider, Result, SettingError, Settings, Stage, Value, ValueBuf,
};

#[derive(Default)]
struct Module {
    name: &'static str,
    version: &'static str,
    providers: Vec<Provider>,
    /// A handle is an index, plus one.
    stages: Vec<Stage>,
    /// The host writes each request here,
    request: Vec<u8>,
    /// and reads each answer here.
    answer: Vec<u8>,
}

thread_local!(static MODULE: RefCell<Module> = RefCell::default());

/// Is what [`plugin!`](crate::plugin) calls.
pub fn register(name: &'static str, version: &'static str, providers: Vec<Provider>) {
    host::report_panics();
    MODULE.set(Module { name, version, providers, ..Module::default() });
}

impl Module {
    fn configure(&mut self, size: usize) -> Result<ValueBuf, SettingError> {
        let request = Value::new(&self.request[..size]);
        let [role, type_name] = ["role", "type"].map(|key| request.field(key).as_str().unwrap_or_default());
        let Some(provider) = self.providers.iter().find(|p| p.role == role && p.types.contains(&type_name)) else {
            return Err(SettingError::new("", format!("the module provides no {role} {type_name}")));
        };
        let settings = Settings(request.field("settings").to_owned());
        let (stage, lookups) = lookup::collect(|| (provider.new)(&settings));
        let mut stage = stage?;
        provider.check(&stage)?;
        if stage.reads | stage.writes == Parts::default() && stage.purpose != Purpose::Source {
            stage.writes = Parts::ALL;
        }
        if stage.fields.is_some() {
            stage.reads = stage.reads | Parts::VALUE;
        }
        if stage.purpose == Purpose::Test {
            stage.reads = stage.reads | std::mem::take(&mut stage.writes);
        }
        let form = match stage.form {
            Form::Value => "",
            Form::Document => "document",
            Form::Json => "json",
            Form::Bytes => "bytes",
        };
        let handle = self.stages.len() as i32 + 1;
        let answer = [("handle", handle), ("reads", stage.reads.0.into()), ("writes", stage.writes.0.into())];
        let mut answer = ValueBuf::map(answer).with("form", form);
        if let Some(fields) = stage.fields.take().and_then(Fields::describe) {
            answer = answer.with("fields", fields);
        }
        if !lookups.is_empty() {
            answer = answer.with("lookups", ValueBuf::array(lookups));
        }
        if let Some(traits) = stage.traits.take() {
            answer = answer.with("traits", traits);
        }
        self.stages.push(stage);
        Ok(answer)
    }

    /// Answers a question to a sink or a source.
    fn call(&mut self, size: usize) -> ValueBuf {
        let question = Value::new(&self.request[..size]);
        let handle = question.field("handle").as_i64().expect("a question names its stage");
        let call = self.stages[handle as usize - 1].call.as_mut().expect("the host asks only a stage that answers");
        call(question)
    }
}

/// Has `fill` write the answer, and packs its address and length.
fn answer(fill: impl FnOnce(&mut Module)) -> u64 {
    MODULE.with_borrow_mut(|module| {
        fill(module);
        (module.answer.as_ptr() as u64) << 32 | module.answer.len() as u64
    })
}

#[no_mangle]
extern "C" fn ferrule_v1_describe() -> u64 {
    answer(|m| {
        let provides = ValueBuf::array(m.providers.iter().map(Provider::describe));
        m.answer = ValueBuf::map([("name", m.name), ("version", m.version)]).with("provides", provides).0;
    })
}

#[no_mangle]
extern "C" fn ferrule_v1_buffer(size: usize) -> *mut u8 {
    MODULE.with_borrow_mut(|m| {
        m.request.resize(size.max(m.request.len()), 0);
        m.request.as_mut_ptr()
    })
}

#[no_mangle]
extern "C" fn ferrule_v1_configure(size: usize) -> u64 {
    answer(|m| m.answer = m.configure(size).unwrap_or_else(|e| ValueBuf::map([("errors", ValueBuf::array(e.0))])).0)
}

#[no_mangle]
extern "C" fn ferrule_v1_process(size: usize) -> u64 {
    answer(|m| batch::process(&mut m.request[..size], &mut m.stages, &mut m.answer))
}

#[no_mangle]
extern "C" fn ferrule_v1_call(size: usize) -> u64 {
    answer(|m| m.answer = m.call(size).0)
}
