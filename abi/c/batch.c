// Answering a batch. The host is trusted.
#include "internal.h"

// Where the fields of a batch's head are.
enum { RECORD_CURSOR = 0, STEP_CURSOR = 4, FLAGS = 8, STEP_COUNT = 12, RECORD_COUNT = 16, SCHEMAS_AT = 20, STEPS = 24 };
enum { STEP_SIZE = 12, FORGET_SCHEMAS = 1 };

typedef enum { UNCHANGED, REPLACED, DROPPED, FAILED, FAILED_FOR_NOW } verdict;

typedef struct emitted {
  fr_record record;
  struct emitted *next;
} emitted;

// What has become of the record at hand.
static struct outcome {
  fr_value failure;
  verdict verdict; // of the failure
  bool dropped;
  emitted *first, *last;
  uint32_t results;
} outcome;

static void fail(verdict how, const char *message) {
  if (outcome.failure) return;
  outcome.verdict = how;
  outcome.failure = fr_string(message);
}

void fr_fail(const char *message) { fail(FAILED, message); }

void fr_retry(const char *message) { fail(FAILED_FOR_NOW, message); }

void fr_drop(void) { outcome.dropped = true; }

void fr_emit(const fr_record *record) {
  emitted *e = fr_take(fr_current, sizeof *e);
  *e = (emitted){*record, NULL};
  *(outcome.first ? &outcome.last->next : &outcome.first) = e;
  outcome.last = e;
}

// Answers whether the record goes on.
static bool call(fr_configured *c, fr_record *record) {
  outcome.dropped = false;
  if (c->provider->test) return c->provider->test(&c->stage, record) && !outcome.dropped;
  c->provider->apply(&c->stage, record);
  return !outcome.dropped;
}

// Takes a record through the steps from the given one on, and writes what comes out.
static void run(uint8_t *batch, fr_record *record, size_t from, unsigned written, fr_arena *out) {
  for (size_t i = from; i < fr_load(batch + STEP_COUNT); i++) {
    fr_store(batch + STEP_CURSOR, i);
    const uint8_t *step = batch + STEPS + STEP_SIZE * i;
    fr_configured *stage = (fr_configured *)fr_load(step), *guard = (fr_configured *)fr_load(step + 4);
    bool skipped = guard && call(guard, record) == (fr_load(step + 8) != 0);
    if (outcome.failure) return;
    if (skipped) continue;

    bool keep = call(stage, record);
    written |= stage->stage.writes;
    if (outcome.failure) return;
    if (!keep || outcome.first) {
      emitted *e = outcome.first;
      outcome.first = NULL;
      if (keep) run(batch, record, i + 1, written, out);
      for (; e && !outcome.failure; e = e->next) run(batch, &e->record, i + 1, written, out);
      return;
    }
  }
  fr_write_record(out, record, written);
  outcome.results++;
}

static void answer(uint8_t *batch, fr_record *record, fr_arena *out) {
  // Results are written as they come. Any other verdict takes their place.
  size_t start = out->used;
  *fr_extend(out, 5) = REPLACED;
  outcome = (struct outcome){.verdict = DROPPED};
  run(batch, record, 0, 0, out);

  uint8_t *head = out->start + start;
  if (outcome.failure || outcome.results == 0) {
    out->used = start + 5;
    *head = (uint8_t)outcome.verdict;
    fr_store(head + 1, fr_load(batch + STEP_CURSOR));
    if (outcome.failure) fr_write_value(out, outcome.failure);
  } else if (outcome.results == 1 && head[5] == 0) { // with no part written
    out->used = start + 1;
    *head = UNCHANGED;
  } else {
    fr_store(head + 1, outcome.results);
  }
}

void fr_answer_batch(uint8_t *batch, size_t size, fr_arena *out) {
  if (fr_load(batch + FLAGS) & FORGET_SCHEMAS) fr_forget_schemas();
  fr_read_schemas(batch + fr_load(batch + SCHEMAS_AT), batch + size);

  const uint8_t *at = batch + STEPS + (size_t)STEP_SIZE * fr_load(batch + STEP_COUNT);
  fr_extend(out, 4);
  for (uint32_t i = 0; i < fr_load(batch + RECORD_COUNT); i++) {
    fr_store(batch + RECORD_CURSOR, i);
    fr_scratch.used = 0;
    fr_record record = {0};
    at = fr_read_record(at, &record);
    answer(batch, &record, out);
  }
  fr_store(out->start, out->used);
  fr_write_schemas(out);
}
