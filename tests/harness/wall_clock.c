/* Preloaded, it makes the wall clock run WALL_CLOCK_RATE times as fast, from the year 2001. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* now) {
  if (clock != CLOCK_REALTIME) return (int)syscall(SYS_clock_gettime, clock, now);
  static time_t began;
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, now);
  if (!began) began = now->tv_sec;
  now->tv_sec = 1000000000 + (now->tv_sec - began) * atol(getenv("WALL_CLOCK_RATE"));
  now->tv_nsec = 0;
  return 0;
}
