// What the host offers.
#include "internal.h"

#define IMPORT(module, name) __attribute__((import_module(module), import_name(name)))

IMPORT("ferrule_v1", "log") void host_log(fr_level level, const char *text, size_t size);
IMPORT("wasi_snapshot_preview1", "fd_write") int fd_write(int fd, const fr_span *spans, size_t count, size_t *written);
IMPORT("wasi_snapshot_preview1", "clock_time_get") int clock_time_get(int clock, int64_t precision, int64_t *time);

void fr_log(fr_level level, const char *message) { host_log(level, message, strlen(message)); }

_Noreturn void fr_panic(const char *message) {
  const fr_span line[] = {{(const uint8_t *)"panic: ", 7}, {(const uint8_t *)message, strlen(message)}};
  size_t written;
  fd_write(2, line, 2, &written);
  __builtin_trap();
}

int64_t fr_now(void) {
  int64_t nanoseconds = 0;
  clock_time_get(0, 0, &nanoseconds);
  return nanoseconds / 1000000;
}
