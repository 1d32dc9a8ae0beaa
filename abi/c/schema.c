// The table of schemas that host and guest share. A schema stays the value that defined it.
#include "internal.h"

#define GUEST 0x80000000U // is set in the ids that a guest gives out
#define LOGICAL(name) "org.apache.kafka.connect.data." name

// Edits that leave a schema as it is define nothing, so the host's bound on the table does not cover them.
enum { MAX_EDITS = 4096, BUCKETS = 256 };

// One side's definitions, one after the other, and where each starts.
typedef struct {
  fr_arena definitions, places;
} side;

// What setting or removing one field has made of one schema.
typedef struct edit {
  struct edit *next;
  uint32_t from, to;
  int kind; // -1 for a removal
  int32_t scale;
  size_t size;
  char name[];
} edit;

static side hosts, own;
static size_t sent; // the bytes of its own definitions that the host has
static fr_arena edit_memory;
static edit *edits[BUCKETS];
static size_t edit_count;

// The kinds that a schema gives by its name, and the types that they are built on.
static const struct {
  fr_kind kind;
  const char *name, *type;
} logical[] = {{FR_DECIMAL, LOGICAL("Decimal"), "bytes"},
               {FR_DATE, LOGICAL("Date"), "int32"},
               {FR_TIME, LOGICAL("Time"), "int32"},
               {FR_TIMESTAMP, LOGICAL("Timestamp"), "int64"}};
enum { LOGICAL_COUNT = sizeof logical / sizeof *logical };

static void forget_edits(void) {
  memset(edits, 0, sizeof edits);
  edit_memory.used = edit_count = 0;
}

void fr_forget_schemas(void) {
  hosts.definitions.used = hosts.places.used = own.definitions.used = own.places.used = sent = 0;
  forget_edits();
}

static uint32_t define(side *s, fr_value schema) {
  fr_store(fr_extend(&s->places, 4), s->definitions.used);
  fr_write_value(&s->definitions, schema);
  return s->places.used / 4;
}

static fr_value lookup(uint32_t id) {
  const side *s = id & GUEST ? &own : &hosts;
  return (fr_value)(s->definitions.start + fr_load(s->places.start + (size_t)4 * ((id & ~GUEST) - 1)));
}

void fr_read_schemas(const uint8_t *start, const uint8_t *end) {
  for (; start < end; start = fr_end((fr_value)start)) define(&hosts, (fr_value)start);
}

void fr_write_schemas(fr_arena *out) {
  size_t size = own.definitions.used - sent;
  memcpy(fr_extend(out, size), own.definitions.start + sent, size);
  sent += size;
}

// Reports whether the host will take v for a value of the schema.
static bool fits(fr_value schema, fr_value v) {
  fr_kind kind = fr_kind_of(v);
  if (kind == FR_NULL) return true;
  fr_value type = fr_field(schema, "type"), name = fr_field(schema, "name");
  for (size_t i = 0; i < LOGICAL_COUNT; i++) {
    if (fr_is(name, logical[i].name) && fr_is(type, logical[i].type)) return kind == logical[i].kind;
  }
  if (!fr_is(type, fr_kind_name(kind))) return false;
  if (kind < FR_ARRAY) return true;

  fr_value keys = fr_field(schema, "keys"), values = fr_field(schema, "values"), fields = fr_field(schema, "fields");
  fr_value expected = fr_next(fields, NULL); // a struct's field names and their schemas, in turn
  bool is_key = true;
  for (fr_value element = NULL; (element = fr_next(v, element)); is_key = !is_key) {
    if (kind != FR_STRUCT) {
      if (!fits(kind == FR_MAP && is_key ? keys : values, element)) return false;
      continue;
    }
    if (!expected || !(is_key ? fr_is(element, fr_as_string(expected)) : fits(expected, element))) return false;
    expected = fr_next(fields, expected);
  }
  return !expected;
}

static fr_value digits(int32_t n) {
  char text[12] = {0}, *at = text + sizeof text - 1;
  for (int64_t rest = n < 0 ? -(int64_t)n : n; rest > 0 || !*at; rest /= 10) *--at = (char)('0' + rest % 10);
  if (n < 0) *--at = '-';
  return fr_string(at);
}

// Returns an optional schema for a scalar.
static fr_value schema_of(fr_value v) {
  fr_value schema = fr_with(NULL, "optional", fr_bool(true));
  if (fr_kind_of(v) == FR_DECIMAL) schema = fr_with(schema, "parameters", fr_with(NULL, "scale", digits(fr_scale(v))));
  for (size_t i = 0; i < LOGICAL_COUNT; i++) {
    if (fr_kind_of(v) != logical[i].kind) continue;
    schema = fr_with(fr_with(schema, "name", fr_string(logical[i].name)), "version", fr_int(FR_INT32, 1));
    return fr_with(schema, "type", fr_string(logical[i].type));
  }
  return fr_with(schema, "type", fr_string(fr_kind_name(fr_kind_of(v))));
}

static uint32_t misfit(const char *name, fr_value v) {
  const char *start = fr_concat(fr_concat("field \"", name), "\": the schema has no place for this ");
  fr_fail(fr_concat(start, fr_kind_name(fr_kind_of(v))));
  return 0;
}

static uint32_t retype(uint32_t id, const char *name, fr_value v) {
  fr_value from = lookup(id), fields = fr_field(from, "fields"), field = fr_field(fields, name);
  if (!v) {
    if (!field) return id;
    fields = fr_without(fields, name);
  } else if (fr_kind_of(v) == FR_NULL) {
    if (!field) return misfit(name, v);
    if (fr_as_bool(fr_field(field, "optional"))) return id;
    fields = fr_with(fields, name, fr_with(field, "optional", fr_bool(true)));
  } else {
    if (fits(field, v)) return id;
    fields = fr_with(fields, name, schema_of(v));
  }
  return GUEST | define(&own, fr_with(fr_without(from, "default"), "fields", fields));
}

uint32_t fr_edit_schema(uint32_t id, const char *name, fr_value v) {
  fr_value from = lookup(id), values = fr_field(from, "values");
  if (values) return fits(values, v) ? id : misfit(name, v);
  if (fr_kind_of(v) >= FR_ARRAY) return fits(fr_field(fr_field(from, "fields"), name), v) ? id : misfit(name, v);

  int32_t scale = fr_kind_of(v) == FR_DECIMAL ? fr_scale(v) : 0;
  edit key = {.from = id, .kind = v ? (int)fr_kind_of(v) : -1, .scale = scale, .size = strlen(name)};
  uint32_t hash = id;
  for (const char *c = name; *c; c++) hash = hash * 31 + (uint8_t)*c;
  edit **bucket = &edits[hash % BUCKETS];
  for (const edit *e = *bucket; e; e = e->next) {
    bool alike = e->from == id && e->kind == key.kind && e->scale == key.scale && e->size == key.size;
    if (alike && memcmp(e->name, name, key.size) == 0) return e->to;
  }

  key.to = retype(id, name, v);
  if (!key.to) return 0;
  if (edit_count == MAX_EDITS) forget_edits();
  edit_count++;
  key.next = *bucket;
  *bucket = memcpy(fr_take(&edit_memory, sizeof key + key.size), &key, sizeof key);
  memcpy((*bucket)->name, name, key.size);
  return key.to;
}
