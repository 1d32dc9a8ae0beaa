// The SDK for writing Ferrule plugins in AssemblyScript.
//
// A plugin's entry file calls `register`, and exports all of "./sdk/exports".

export { Level, log, now } from "./host";
export { register } from "./module";
export { drop, emit, fail, retry } from "./outcome";
export { Form, Predicate, Provider, Stage, Transform } from "./provider";
export { Data, Header, Part, Record } from "./record";
export { Setting, Settings } from "./settings";
export { Entry, Kind, Value } from "./value";
