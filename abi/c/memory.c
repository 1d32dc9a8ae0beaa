// Memory, and the few functions of the C library that a compiler counts on.
#include "internal.h"

#ifndef __wasm_bulk_memory__
#error "compile with -mbulk-memory"
#endif

enum { PAGE = 1 << 16, MAX_SIZE = 1 << 30, ALIGNMENT = 16 };

fr_arena fr_lasting, fr_scratch;
fr_arena *fr_current = &fr_lasting;

// Gives an arena new pages. Its old ones are never used again, but it doubles, so they add up to less than it has.
static void move(fr_arena *arena, size_t need) {
  size_t pages = (need > 2 * arena->size ? need : 2 * arena->size) / PAGE + 1;
  size_t first = need > MAX_SIZE ? SIZE_MAX : __builtin_wasm_memory_grow(0, pages);
  if (first == SIZE_MAX) fr_panic("out of memory");
  arena->start = (uint8_t *)(first * PAGE);
  arena->size = pages * PAGE;
}

void *fr_take(fr_arena *arena, size_t size) {
  if (size >= arena->size - arena->used) {
    move(arena, size);
    arena->used = 0;
  }
  uint8_t *taken = arena->start + arena->used;
  arena->used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  return taken;
}

uint8_t *fr_extend(fr_arena *buffer, size_t size) {
  if (size >= buffer->size - buffer->used) {
    const uint8_t *old = buffer->start;
    move(buffer, buffer->used + size);
    memcpy(buffer->start, old, buffer->used);
  }
  buffer->used += size;
  return buffer->start + buffer->used - size;
}

void fr_write_value(fr_arena *buffer, fr_value v) { memcpy(fr_extend(buffer, fr_size(v)), fr_start(v), fr_size(v)); }

void *fr_alloc(size_t size) { return memset(fr_take(fr_current, size), 0, size); }

const char *fr_concat(const char *a, const char *b) {
  size_t first = strlen(a), second = strlen(b) + 1;
  char *both = memcpy(fr_take(fr_current, first + second), a, first);
  memcpy(both + first, b, second);
  return both;
}

void *memcpy(void *to, const void *from, size_t size) { return __builtin_memcpy(to, from, size); }

void *memmove(void *to, const void *from, size_t size) { return __builtin_memmove(to, from, size); }

void *memset(void *to, int byte, size_t size) { return __builtin_memset(to, byte, size); }

int memcmp(const void *a, const void *b, size_t size) {
  for (const uint8_t *p = a, *q = b; size > 0; size--, p++, q++) {
    if (*p != *q) return *p - *q;
  }
  return 0;
}

size_t strlen(const char *s) {
  size_t size = 0;
  while (s[size]) size++;
  return size;
}
