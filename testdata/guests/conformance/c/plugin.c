// The conformance suite's guest in C.
#include <wasm_simd128.h>

#include "ferrule.h"

static void configure_topic_is(fr_stage *stage) { stage->reads = FR_META; }

static bool topic_is(fr_stage *stage, const fr_record *record) {
  if (fr_is(record->topic, "undecided")) fr_fail("cannot tell");
  return fr_is(record->topic, fr_as_string(fr_field(stage->settings, "topic")));
}

static void configure_echo(fr_stage *stage) {
  fr_value s = stage->settings, names = fr_field(s, "names");
  if (fr_as_int(fr_field(s, "count")) == 13) {
    fr_refuse("count", "is unlucky");
    fr_refuse("flag", "does not help");
  }
  const fr_value items[] = {
      fr_string(fr_as_string(fr_field(s, "size"))),
      fr_bool(fr_field(s, "secret") != NULL),
      fr_bool(fr_as_bool(fr_field(s, "flag"))),
      fr_int(FR_INT64, fr_as_int(fr_field(s, "count"))),
      fr_float(FR_FLOAT64, fr_as_float(fr_field(s, "ratio"))),
      names ? names : fr_container(FR_ARRAY, NULL, 0),
  };
  stage->state = (void *)fr_container(FR_ARRAY, items, sizeof items / sizeof(fr_value));
  stage->reads = FR_KEY;
  stage->writes = FR_VALUE;
  stage->form = "document";
}

static void echo(fr_stage *stage, fr_record *record) { record->value = (fr_data){.value = stage->state}; }

static void configure_mask(fr_stage *stage) { stage->writes = FR_VALUE; }

static void mask(fr_stage *stage, fr_record *record) {
  (void)stage;
  fr_set(&record->value, "card", fr_string("****"));
  fr_set(&record->value, "region", fr_string("eu"));
}

static fr_value rebuild(fr_value v) {
  fr_kind kind = fr_kind_of(v);
  switch (kind) {
  case FR_NULL:
    return NULL;
  case FR_BOOLEAN:
    return fr_bool(fr_as_bool(v));
  case FR_FLOAT32:
  case FR_FLOAT64:
    return fr_float(kind, fr_as_float(v));
  case FR_STRING:
  case FR_BYTES:
    return fr_bytes(kind, fr_as_bytes(v));
  case FR_DECIMAL:
    return fr_decimal(fr_as_bytes(v), fr_scale(v));
  case FR_ARRAY:
  case FR_MAP:
  case FR_STRUCT: {
    size_t count = 0;
    for (fr_value e = NULL; (e = fr_next(v, e));) count++;
    fr_value *elements = fr_alloc(count * sizeof(fr_value)), *at = elements;
    for (fr_value e = NULL; (e = fr_next(v, e));) *at++ = rebuild(e);
    return fr_container(kind == FR_ARRAY ? FR_ARRAY : FR_MAP, elements, count);
  }
  default:
    return fr_int(kind, fr_as_int(v));
  }
}

static void read_number(fr_record *r) {
  double number = 0;
  if (!fr_as_number(r->value.value, &number)) fr_fail("no number");
  r->value = (fr_data){.value = fr_float(FR_FLOAT64, number)};
}

static void move(fr_record *r) {
  r->key = (fr_data){.value = fr_field(fr_field(r->value.value, "customer"), "id")};
  r->topic = fr_string(fr_concat("moved.", fr_as_string(r->key.value)));
  r->partition++;
  r->timestamp += r->offset;
  fr_remove_header(r, "secret");
  fr_add_header(r, "copy", fr_header_value(r, "trace"));
}

static void split(fr_record *r) {
  for (fr_value item = NULL; (item = fr_next(r->value.value, item));) {
    fr_record part = *r;
    part.topic = item;
    fr_add_header(&part, "part", item);
    fr_emit(&part);
  }
  r->topic = fr_string("rest");
  if (fr_kind_of(r->key.value) == FR_NULL) fr_drop();
}

__attribute__((noinline)) static void explode(const char *why) { fr_panic(why); }

__attribute__((target("simd128"))) static int64_t sum(fr_span bytes) {
  v128_t sums = wasm_i32x4_splat(0);
  for (size_t i = 0; i + 16 <= bytes.size; i += 16) {
    v128_t lanes = wasm_u8x16_min(wasm_v128_load(bytes.data + i), wasm_u8x16_splat(200));
    sums = wasm_i32x4_add(sums, wasm_u32x4_extadd_pairwise_u16x8(wasm_u16x8_extadd_pairwise_u8x16(lanes)));
  }
  sums = wasm_i32x4_add(sums, wasm_i32x4_shuffle(sums, sums, 2, 3, 0, 1));
  return wasm_i32x4_extract_lane(sums, 0) + wasm_i32x4_extract_lane(sums, 1);
}

static void obey(fr_stage *stage, fr_record *r) {
  (void)stage;
  fr_value command = r->topic;
  fr_data key = r->key;
  if (fr_is(command, "set")) fr_set(&r->value, fr_as_string(fr_field(key.value, "name")), fr_field(key.value, "value"));
  if (fr_is(command, "remove")) fr_remove(&r->value, fr_as_string(fr_field(key.value, "name")));
  if (fr_is(command, "rebuild")) r->value = (fr_data){.value = rebuild(r->value.value)};
  if (fr_is(command, "swap")) {
    r->key = r->value;
    r->value = key;
  }
  if (fr_is(command, "move")) move(r);
  if (fr_is(command, "split")) split(r);
  if (fr_is(command, "drop")) fr_drop();
  if (fr_is(command, "fail")) {
    fr_emit(r);
    fr_fail(fr_concat("failed ", fr_as_string(key.value)));
    fr_drop();
  }
  if (fr_is(command, "retry")) fr_retry(fr_concat("later ", fr_as_string(key.value)));
  if (fr_is(command, "log")) fr_log(FR_WARN, fr_as_string(key.value));
  if (fr_is(command, "now")) r->timestamp = fr_now();
  if (fr_is(command, "panic")) explode(fr_as_string(key.value));
  if (fr_is(command, "number")) read_number(r);
  if (fr_is(command, "int")) r->value = (fr_data){.value = fr_int(FR_INT64, fr_as_int(r->value.value))};
  if (fr_is(command, "sum")) r->value = (fr_data){.value = fr_int(FR_INT64, sum(fr_as_bytes(r->value.value)))};
}

static const fr_setting topic_is_settings[] = {{.name = "topic", .required = true}, {0}};

static const fr_setting echo_settings[] = {
    {.name = "size", .doc = "How größe.", .default_text = "small", .choices = (const char *[]){"small", "large", NULL}},
    {.name = "secret", .type = "password"},
    {.name = "flag", .type = "boolean", .deprecated = "size"},
    {.name = "count", .type = "int", .min = -1, .max = 1LL << 40},
    {.name = "ratio", .type = "double"},
    {.name = "names", .type = "list"},
    {0},
};

static const fr_provider provides[] = {
    {.type = "Obey",
     .aliases = (const char *[]){"Do", NULL},
     .doc = "Does what the topic says, with the key as its argument.",
     .apply = obey},
    {.type = "TopicIs", .settings = topic_is_settings, .configure = configure_topic_is, .test = topic_is},
    {.role = "mapper", .type = "Echo", .settings = echo_settings, .configure = configure_echo, .apply = echo},
    {.type = "Mask", .configure = configure_mask, .apply = mask},
    {0},
};

const fr_plugin fr_manifest = {.name = "conformance", .version = "1.2.3", .provides = provides};
