// The SDK for writing Ferrule plugins in C. It is freestanding, so it needs clang and lld, and no sysroot.
//
// A plugin defines fr_manifest. Nothing is ever freed by hand: what a stage is given or makes while it is
// configured lasts as long as the instance, and what it is given or makes for a record lasts until it returns.
#ifndef FERRULE_H
#define FERRULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Values

typedef enum {
  FR_NULL,
  FR_BOOLEAN,
  FR_INT8,
  FR_INT16,
  FR_INT32,
  FR_INT64,
  FR_FLOAT32,
  FR_FLOAT64,
  FR_DATE,      // days since 1970-01-01
  FR_TIME,      // milliseconds since midnight
  FR_TIMESTAMP, // milliseconds since 1970-01-01T00:00Z
  FR_STRING = 16,
  FR_BYTES,
  FR_DECIMAL,
  FR_ARRAY,
  FR_MAP,
  FR_STRUCT,
} fr_kind;

// One encoded value of Kafka Connect's data model, which never changes. NULL is an absent one, and reads as null.
typedef const struct fr_encoded *fr_value;

typedef struct {
  const uint8_t *data;
  size_t size;
} fr_span;

// A reader gives zero, false or nothing for null, and crashes on a value of any other kind than it reads.
fr_kind fr_kind_of(fr_value v);
bool fr_as_bool(fr_value v);
int64_t fr_as_int(fr_value v);        // of any width, or the number behind a date, time or timestamp
double fr_as_float(fr_value v);       // of either width
const char *fr_as_string(fr_value v); // a copy of a string or bytes, with a NUL after it
fr_span fr_as_bytes(fr_value v);      // bytes, those of a string, or a decimal's unscaled number
int32_t fr_scale(fr_value v);         // of a decimal
// Reads an integer, a floating-point number or a decimal, rounded to a double.
// Returns false for anything else, also null.
bool fr_as_number(fr_value v, double *number);
bool fr_is(fr_value v, const char *string);
// Returns what a map or struct holds under a name, or NULL.
fr_value fr_field(fr_value object, const char *name);
// Returns a container's element after the given one, the first after NULL, and NULL after the last.
// Those of a map or struct are its keys and values in turn.
fr_value fr_next(fr_value container, fr_value element);

fr_value fr_bool(bool b);
fr_value fr_int(fr_kind kind, int64_t n); // also a date, time or timestamp
fr_value fr_float(fr_kind kind, double f);
fr_value fr_string(const char *utf8);
fr_value fr_bytes(fr_kind kind, fr_span bytes); // FR_BYTES, or FR_STRING for UTF-8
// Makes the number unscaled × 10^-scale, where unscaled is big-endian two's complement.
fr_value fr_decimal(fr_span unscaled, int32_t scale);
// Makes an FR_ARRAY of the elements, or an FR_MAP of keys and values in turn.
fr_value fr_container(fr_kind kind, const fr_value *elements, size_t count);
// Returns a copy of a map or struct that holds v under a name, last if that is new. Anything else counts
// as an empty map. To keep a schema in step, use fr_set.
fr_value fr_with(fr_value object, const char *name, fr_value v);
fr_value fr_without(fr_value object, const char *name);

// Records

// A value with its schema. For one that has none, write (fr_data){.value = v}.
typedef struct {
  fr_value value;
  uint32_t schema;
} fr_data;

typedef struct {
  fr_value name; // a string; names may repeat
  fr_data data;
} fr_header;

// A partition, offset or timestamp of -1 is none.
typedef struct {
  fr_value topic; // a string
  int32_t partition;
  int64_t offset;    // read only
  int64_t timestamp; // milliseconds since 1970-01-01T00:00Z
  fr_data key, value;
  const fr_header *headers;
  size_t header_count;
} fr_record;

// Puts v into a field of a map or struct. A struct's schema gains or retypes the field where it must. That works
// for any scalar; a container must fit the schema that is there. Otherwise the record fails, and it returns false.
bool fr_set(fr_data *data, const char *name, fr_value v);
// Takes a field out of a map or struct, and out of its schema. On anything else it fails as fr_set does.
bool fr_remove(fr_data *data, const char *name);

fr_value fr_header_value(const fr_record *record, const char *name); // of the last with that name, or NULL
void fr_add_header(fr_record *record, const char *name, fr_value v);
void fr_remove_header(fr_record *record, const char *name); // every one with that name

// These decide about the record at hand, and return. The first failure stands, whatever the stage does after it.
void fr_drop(void);                    // no failure; what it has emitted goes on
void fr_fail(const char *message);     // this record alone
void fr_retry(const char *message);    // for as long as errors.retry.timeout allows
void fr_emit(const fr_record *record); // a copy of it, as one more result, which goes through the later stages

// Plugins

enum {
  FR_META = 1, // topic, partition, offset and timestamp
  FR_KEY = 2,
  FR_VALUE = 4,
  FR_HEADERS = 8,
  FR_ALL = 15,
};

// Describes one line of a config. The host checks and converts the user's text by it.
typedef struct {
  const char *name;
  const char *type; // string when NULL, or password, boolean, int, double or list
  const char *doc;
  const char *default_text; // as a user would write it
  bool required;
  const char *const *choices; // of a string, up to a NULL
  int64_t min, max;           // of an int, unless both are 0
  const char *deprecated;     // what to use instead
} fr_setting;

// A configured provider.
typedef struct {
  fr_value settings; // a map of those that are given or have a default, typed
  void *state;       // the plugin's own
  // The parts that it uses, so that the host can leave out the others. A change to a part that is
  // not in writes is lost. When both are 0, it reads and writes everything.
  unsigned reads, writes;
  const char *form; // of the key and the value: what the converter read when NULL, or document, json or bytes
} fr_stage;

typedef struct {
  const char *role;           // when NULL, predicate if it has test, else transform; or mapper or decoder
  const char *type;           // its name in a config
  const char *const *aliases; // up to a NULL
  const char *doc;
  const fr_setting *settings; // up to one with no name

  void (*configure)(fr_stage *stage); // may be NULL
  void (*apply)(fr_stage *stage, fr_record *record);
  bool (*test)(fr_stage *stage, const fr_record *record); // a predicate's, in place of apply
} fr_provider;

typedef struct {
  const char *name, *version;
  const fr_provider *provides; // up to one with no type
} fr_plugin;

extern const fr_plugin fr_manifest;

// Says, from configure, what is wrong with a setting, so that the stage is not used.
void fr_refuse(const char *setting, const char *message);

// The rest

typedef enum { FR_DEBUG, FR_INFO, FR_WARN, FR_ERROR } fr_level;

void fr_log(fr_level level, const char *message);
_Noreturn void fr_panic(const char *message); // crashes the instance
int64_t fr_now(void);                         // milliseconds since 1970-01-01T00:00Z
void *fr_alloc(size_t size);                  // zeroed
const char *fr_concat(const char *a, const char *b);

void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *a, const void *b, size_t size);
size_t strlen(const char *s);

#endif
