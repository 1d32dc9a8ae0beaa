// The functions that the host calls.

import { answerBatch } from "./batch";
import { Predicate, Provider, Stage } from "./provider";
import { Part } from "./record";
import { Settings } from "./settings";
import { Value } from "./value";
import { Writer } from "./wire";

const FORMS: string[] = ["", "document", "json", "bytes"];

let manifest: Value = Value.NULL;
let provided: Provider[] = [];
/** A handle is an index, plus one. */
const stages: Stage[] = [];
/** The host writes each request here, */
const request: Writer = new Writer();
/** and reads each answer here. */
const answer: Writer = new Writer();

/** Says what the module is and provides. Call it once, at the top level. */
export function register(name: string, version: string, providers: Provider[]): void {
  provided = providers;
  manifest = Value.map()
    .with("name", Value.string(name))
    .with("version", Value.string(version))
    .with("provides", Value.array(providers.map<Value>((p: Provider): Value => p.describe())));
}

export function describe(): u64 {
  return reply(manifest);
}

export function buffer(size: usize): usize {
  request.size = 0;
  return request.extend(size);
}

export function configure(_size: usize): u64 {
  // The next request overwrites this one, and a stage may keep its settings.
  const config = new Value(request.start, null).copy();
  const settings = new Settings(config.field("settings"));
  const stage = newStage(config.field("role").asString(), config.field("type").asString(), settings);
  if (!stage || settings.refusals.length > 0) return reply(Value.map().with("errors", Value.array(settings.refusals)));

  if ((stage.reads | stage.writes) === Part.None) stage.writes = Part.All;
  if (stage instanceof Predicate) {
    stage.reads |= stage.writes;
    stage.writes = Part.None;
  }
  return reply(
    Value.map()
      .with("handle", Value.int(stages.push(stage)))
      .with("reads", Value.int(stage.reads))
      .with("writes", Value.int(stage.writes))
      .with("form", Value.string(FORMS[stage.form])),
  );
}

export function process(size: usize): u64 {
  answerBatch(request.start, size, stages, answer);
  return packAnswer();
}

function newStage(role: string, type: string, settings: Settings): Stage | null {
  for (let i = 0; i < provided.length; i++) {
    if (provided[i].role === role && provided[i].types.includes(type)) return provided[i].make(settings);
  }
  settings.refuse("", `the module provides no ${role} ${type}`);
  return null;
}

function reply(value: Value): u64 {
  answer.size = 0;
  answer.value(value);
  return packAnswer();
}

function packAnswer(): u64 {
  return ((<u64>answer.start) << 32) | <u64>answer.size;
}
