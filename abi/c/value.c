// Reading and making values.
#include "internal.h"

const char *fr_kind_name(fr_kind kind) {
  static const char *const fixed[] = {"null",    "boolean", "int8", "int16", "int32",    "int64",
                                      "float32", "float64", "date", "time",  "timestamp"};
  static const char *const sized[] = {"string", "bytes", "decimal", "array", "map", "struct"};
  return kind < FR_STRING ? fixed[kind] : sized[kind - FR_STRING];
}

static bool is_int(fr_kind kind) {
  return (kind >= FR_INT8 && kind <= FR_INT64) || (kind >= FR_DATE && kind <= FR_TIMESTAMP);
}

fr_kind fr_kind_of(fr_value v) { return (fr_kind)*fr_start(v); }

// Returns fits, which says whether the reader can read v. A made-up zero would go unseen, so only null may not fit.
static bool can_read(const char *reader, fr_value v, bool fits) {
  if (fits || fr_kind_of(v) == FR_NULL) return fits;
  const char *problem = fr_concat(fr_concat(reader, " cannot read "), fr_kind_name(fr_kind_of(v)));
  fr_panic(fr_concat(problem, "; check fr_kind_of first, or read any number with fr_as_number"));
}

static bool is_float(fr_kind kind) { return kind == FR_FLOAT32 || kind == FR_FLOAT64; }

bool fr_as_bool(fr_value v) { return can_read("fr_as_bool", v, fr_kind_of(v) == FR_BOOLEAN) && fr_start(v)[1]; }

int64_t fr_as_int(fr_value v) {
  if (!can_read("fr_as_int", v, is_int(fr_kind_of(v)))) return 0;
  const uint8_t *at = fr_end(v) - 1;
  int64_t n = *at < 128 ? *at : *at - 256;
  while (--at > fr_start(v)) n = n * 256 + *at;
  return n;
}

double fr_as_float(fr_value v) {
  if (!can_read("fr_as_float", v, is_float(fr_kind_of(v)))) return 0;
  float narrow = 0;
  double wide = 0;
  if (fr_kind_of(v) == FR_FLOAT32) __builtin_memcpy(&narrow, fr_start(v) + 1, sizeof narrow);
  if (fr_kind_of(v) == FR_FLOAT64) __builtin_memcpy(&wide, fr_start(v) + 1, sizeof wide);
  return fr_kind_of(v) == FR_FLOAT32 ? narrow : wide;
}

fr_span fr_as_bytes(fr_value v) {
  fr_kind kind = fr_kind_of(v);
  if (!can_read("fr_as_bytes", v, kind >= FR_STRING && kind <= FR_DECIMAL)) return (fr_span){fr_start(v), 0};
  size_t head = kind == FR_DECIMAL ? FR_HEAD + 4 : FR_HEAD;
  return (fr_span){fr_start(v) + head, fr_size(v) - head};
}

const char *fr_as_string(fr_value v) {
  can_read("fr_as_string", v, fr_kind_of(v) == FR_STRING || fr_kind_of(v) == FR_BYTES);
  fr_span text = fr_as_bytes(v);
  return memcpy(fr_alloc(text.size + 1), text.data, text.size);
}

int32_t fr_scale(fr_value v) {
  return can_read("fr_scale", v, fr_kind_of(v) == FR_DECIMAL) ? (int32_t)fr_load(fr_start(v) + FR_HEAD) : 0;
}

// Divides a big-endian number by 10, unless it is zero or that would leave a remainder.
static bool take_zero_off(uint8_t *digits, size_t size) {
  unsigned rest = 0, any = 0;
  for (size_t i = 0; i < size; i++) {
    rest = (rest * 256 + digits[i]) % 10;
    any |= digits[i];
  }
  if (rest != 0 || any == 0) return false;
  for (size_t i = 0; i < size; i++) {
    unsigned part = rest * 256 + digits[i];
    digits[i] = (uint8_t)(part / 10);
    rest = part % 10;
  }
  return true;
}

// Takes the zeros off the end first, so that 999.03 comes out the same at any scale.
static double decimal_as_double(fr_value v) {
  fr_span unscaled = fr_as_bytes(v);
  bool is_negative = unscaled.data[0] >= 128;
  uint8_t *magnitude = memcpy(fr_alloc(unscaled.size), unscaled.data, unscaled.size);
  for (size_t i = unscaled.size, carry = 1; is_negative && i > 0; i--) {
    carry += 255U - magnitude[i - 1];
    magnitude[i - 1] = (uint8_t)carry;
    carry /= 256;
  }
  int64_t scale = fr_scale(v);
  while (scale > 0 && take_zero_off(magnitude, unscaled.size)) scale--;

  double number = 0, power = 1;
  for (size_t i = 0; i < unscaled.size; i++) number = number * 256 + magnitude[i];
  for (int64_t i = 0; i < __builtin_llabs(scale) && __builtin_isfinite(power); i++) power *= 10;
  number = scale > 0 ? number / power : number * power;
  return is_negative ? -number : number;
}

bool fr_as_number(fr_value v, double *number) {
  fr_kind kind = fr_kind_of(v);
  if (kind == FR_DECIMAL) {
    *number = decimal_as_double(v);
    return __builtin_isfinite(*number);
  }
  if (kind < FR_INT8 || kind > FR_FLOAT64) return false;
  *number = is_float(kind) ? fr_as_float(v) : (double)fr_as_int(v);
  return true;
}

static bool spells(fr_value v, const char *string, size_t size) {
  return fr_kind_of(v) == FR_STRING && fr_size(v) == FR_HEAD + size && memcmp(fr_start(v) + FR_HEAD, string, size) == 0;
}

bool fr_is(fr_value v, const char *string) { return spells(v, string, strlen(string)); }

fr_value fr_next(fr_value container, fr_value element) {
  if (!can_read("fr_next", container, fr_kind_of(container) >= FR_ARRAY)) return NULL;
  const uint8_t *next = element ? fr_end(element) : fr_start(container) + FR_HEAD;
  return next < fr_end(container) ? (fr_value)next : NULL;
}

// Returns an entry's key, or NULL.
static fr_value locate(fr_value object, const char *name) {
  if (fr_kind_of(object) < FR_MAP) return NULL;
  size_t size = strlen(name);
  for (const uint8_t *at = fr_start(object) + FR_HEAD, *end = fr_end(object); at < end;) {
    if (spells((fr_value)at, name, size)) return (fr_value)at;
    at = fr_end((fr_value)fr_end((fr_value)at));
  }
  return NULL;
}

fr_value fr_field(fr_value object, const char *name) {
  can_read("fr_field", object, fr_kind_of(object) >= FR_MAP);
  fr_value key = locate(object, name);
  return key ? (fr_value)fr_end(key) : NULL;
}

static fr_value fixed(fr_kind kind, const void *bits, size_t size) {
  uint8_t *v = fr_take(fr_current, 1 + size);
  v[0] = (uint8_t)kind;
  memcpy(v + 1, bits, size);
  return (fr_value)v;
}

// Returns a value whose body is yet to be written.
static uint8_t *sized(fr_kind kind, size_t size) {
  uint8_t *v = fr_take(fr_current, FR_HEAD + size);
  v[0] = (uint8_t)kind;
  fr_store(v + 1, size);
  return v;
}

// Copies bytes to an address, and returns the one after them.
static uint8_t *put(uint8_t *at, const void *bytes, size_t size) { return (uint8_t *)memcpy(at, bytes, size) + size; }

fr_value fr_bool(bool b) { return (fr_value)(b ? "\1\1" : "\1\0"); }

fr_value fr_int(fr_kind kind, int64_t n) {
  if (!is_int(kind)) fr_panic("the kind is no integer");
  return fixed(kind, &n, sizeof n);
}

fr_value fr_float(fr_kind kind, double f) {
  float narrow = (float)f;
  return kind == FR_FLOAT32 ? fixed(kind, &narrow, sizeof narrow) : fixed(FR_FLOAT64, &f, sizeof f);
}

fr_value fr_string(const char *utf8) { return fr_bytes(FR_STRING, (fr_span){(const uint8_t *)utf8, strlen(utf8)}); }

fr_value fr_bytes(fr_kind kind, fr_span bytes) {
  uint8_t *v = sized(kind, bytes.size);
  put(v + FR_HEAD, bytes.data, bytes.size);
  return (fr_value)v;
}

fr_value fr_decimal(fr_span unscaled, int32_t scale) {
  uint8_t *v = sized(FR_DECIMAL, sizeof scale + unscaled.size);
  put(put(v + FR_HEAD, &scale, sizeof scale), unscaled.data, unscaled.size);
  return (fr_value)v;
}

fr_value fr_container(fr_kind kind, const fr_value *elements, size_t count) {
  size_t size = 0;
  for (size_t i = 0; i < count; i++) size += fr_size(elements[i]);
  uint8_t *v = sized(kind, size), *at = v + FR_HEAD;
  for (size_t i = 0; i < count; i++) at = put(at, fr_start(elements[i]), fr_size(elements[i]));
  return (fr_value)v;
}

// Returns a copy of an object that has the entry in place of the one at key, or last when key is NULL.
static fr_value splice(fr_value object, fr_value key, const fr_value *entry, size_t count) {
  const uint8_t *body = fr_start(object) + FR_HEAD, *end = fr_end(object);
  const uint8_t *from = key ? fr_start(key) : end, *to = key ? fr_end((fr_value)fr_end(key)) : end;
  size_t before = (size_t)(from - body), after = (size_t)(end - to), size = before + after;
  for (size_t i = 0; i < count; i++) size += fr_size(entry[i]);
  uint8_t *v = sized(fr_kind_of(object), size), *at = put(v + FR_HEAD, body, before);
  for (size_t i = 0; i < count; i++) at = put(at, fr_start(entry[i]), fr_size(entry[i]));
  put(at, to, after);
  return (fr_value)v;
}

fr_value fr_with(fr_value object, const char *name, fr_value v) {
  fr_value key = locate(object, name), entry[] = {key ? key : fr_string(name), v};
  return fr_kind_of(object) < FR_MAP ? fr_container(FR_MAP, entry, 2) : splice(object, key, entry, 2);
}

fr_value fr_without(fr_value object, const char *name) {
  fr_value key = locate(object, name);
  return key ? splice(object, key, NULL, 0) : object;
}
