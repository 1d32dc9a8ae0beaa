// What the host calls.

export {
  buffer as ferrule_v1_buffer,
  configure as ferrule_v1_configure,
  describe as ferrule_v1_describe,
  process as ferrule_v1_process,
} from "./module";
