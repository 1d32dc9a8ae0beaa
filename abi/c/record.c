// Changing records, and their encoding.
#include "internal.h"

// A NULL value removes the field.
static bool edit(fr_data *data, const char *name, fr_value v) {
  fr_kind kind = fr_kind_of(data->value);
  if (kind < FR_MAP) {
    const char *start = fr_concat(fr_concat("field \"", name), "\" needs a map or a struct, but this is ");
    fr_fail(fr_concat(start, fr_kind_name(kind)));
    return false;
  }
  if (data->schema) {
    uint32_t edited = fr_edit_schema(data->schema, name, v);
    if (!edited) return false;
    data->schema = edited;
  }
  data->value = v ? fr_with(data->value, name, v) : fr_without(data->value, name);
  return true;
}

bool fr_set(fr_data *data, const char *name, fr_value v) { return edit(data, name, (fr_value)fr_start(v)); }

bool fr_remove(fr_data *data, const char *name) { return edit(data, name, NULL); }

fr_value fr_header_value(const fr_record *record, const char *name) {
  for (size_t i = record->header_count; i > 0; i--) {
    if (fr_is(record->headers[i - 1].name, name)) return record->headers[i - 1].data.value;
  }
  return NULL;
}

// Copies of a record share its headers, so these two make new ones.

void fr_add_header(fr_record *record, const char *name, fr_value v) {
  size_t size = record->header_count * sizeof(fr_header);
  fr_header *headers = memcpy(fr_take(fr_current, size + sizeof(fr_header)), record->headers, size);
  headers[record->header_count++] = (fr_header){fr_string(name), {.value = v}};
  record->headers = headers;
}

void fr_remove_header(fr_record *record, const char *name) {
  fr_header *kept = fr_take(fr_current, record->header_count * sizeof(fr_header));
  size_t count = 0;
  for (size_t i = 0; i < record->header_count; i++) {
    if (!fr_is(record->headers[i].name, name)) kept[count++] = record->headers[i];
  }
  record->headers = kept;
  record->header_count = count;
}

static const uint8_t *read_data(const uint8_t *at, fr_data *data) {
  *data = (fr_data){(fr_value)(at + 4), fr_load(at)};
  return fr_end(data->value);
}

const uint8_t *fr_read_record(const uint8_t *at, fr_record *record) {
  unsigned parts = *at++;
  if (parts & FR_META) {
    __builtin_memcpy(&record->partition, at, 4);
    __builtin_memcpy(&record->offset, at + 4, 8);
    __builtin_memcpy(&record->timestamp, at + 12, 8);
    record->topic = (fr_value)(at + 20);
    at = fr_end(record->topic);
  }
  if (parts & FR_KEY) at = read_data(at, &record->key);
  if (parts & FR_VALUE) at = read_data(at, &record->value);
  if (parts & FR_HEADERS) {
    record->header_count = fr_load(at);
    at += 4;
    fr_header *headers = fr_take(fr_current, record->header_count * sizeof(fr_header));
    for (size_t i = 0; i < record->header_count; i++) {
      headers[i].name = (fr_value)at;
      at = read_data(fr_end(headers[i].name), &headers[i].data);
    }
    record->headers = headers;
  }
  return at;
}

static void write_data(fr_arena *out, fr_data data) {
  fr_store(fr_extend(out, 4), data.schema);
  fr_write_value(out, data.value);
}

void fr_write_record(fr_arena *out, const fr_record *record, unsigned parts) {
  *fr_extend(out, 1) = (uint8_t)parts;
  if (parts & FR_META) {
    uint8_t *at = fr_extend(out, 20);
    __builtin_memcpy(at, &record->partition, 4);
    __builtin_memcpy(at + 4, &record->offset, 8);
    __builtin_memcpy(at + 12, &record->timestamp, 8);
    fr_write_value(out, record->topic);
  }
  if (parts & FR_KEY) write_data(out, record->key);
  if (parts & FR_VALUE) write_data(out, record->value);
  if (parts & FR_HEADERS) {
    fr_store(fr_extend(out, 4), record->header_count);
    for (size_t i = 0; i < record->header_count; i++) {
      fr_write_value(out, record->headers[i].name);
      write_data(out, record->headers[i].data);
    }
  }
}
