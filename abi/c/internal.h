// What the SDK's files share.
#ifndef FERRULE_INTERNAL_H
#define FERRULE_INTERNAL_H

#include "ferrule.h"

// The kind byte and the length before the body of every kind from FR_STRING on.
enum { FR_HEAD = 5 };

// An arena hands out memory until its used is set to 0.
typedef struct {
  uint8_t *start;
  size_t used, size;
} fr_arena;

extern fr_arena fr_lasting, fr_scratch;
extern fr_arena *fr_current; // that values are made in
void *fr_take(fr_arena *arena, size_t size);

// A buffer is an arena that keeps its content in one piece. This adds bytes to it, and returns their address.
uint8_t *fr_extend(fr_arena *buffer, size_t size);
void fr_write_value(fr_arena *buffer, fr_value v);

// With a constant size, __builtin_memcpy is a load or a store that needs no alignment.
static inline uint32_t fr_load(const uint8_t *at) {
  uint32_t word;
  __builtin_memcpy(&word, at, sizeof word);
  return word;
}

static inline void fr_store(uint8_t *at, uint32_t word) { __builtin_memcpy(at, &word, sizeof word); }

static inline const uint8_t *fr_start(fr_value v) { return v ? (const uint8_t *)v : (const uint8_t *)""; }

static inline size_t fr_size(fr_value v) {
  const uint8_t *at = fr_start(v);
  return *at < FR_STRING ? (size_t) "\1\2\2\3\5\11\5\11\5\5\11"[*at] : FR_HEAD + fr_load(at + 1);
}

static inline const uint8_t *fr_end(fr_value v) { return fr_start(v) + fr_size(v); }

const char *fr_kind_name(fr_kind kind);

void fr_forget_schemas(void);
void fr_read_schemas(const uint8_t *start, const uint8_t *end);
void fr_write_schemas(fr_arena *out);
// Returns the schema of a map or struct whose field holds v, or is gone when v is NULL. It returns 0 on failing.
uint32_t fr_edit_schema(uint32_t id, const char *name, fr_value v);

const uint8_t *fr_read_record(const uint8_t *at, fr_record *record);
void fr_write_record(fr_arena *out, const fr_record *record, unsigned parts);

// A handle is the address of one of these.
typedef struct {
  fr_stage stage;
  const fr_provider *provider;
} fr_configured;

void fr_answer_batch(uint8_t *batch, size_t size, fr_arena *out);

#endif
