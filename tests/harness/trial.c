/* A kernel that misbehaves on request. native.py has its manifest and names its actions. */
#include <signal.h>
#include <unistd.h>

#include "isof/kernel.h"

enum { ACTION = 0x10, TALLY = 0x14, VALUE = 0x1C };
enum { COUNT, CRASH, LOOP, FAIL, EXIT, AWAIT_GATE };

isof_status isof_kernel_run_1(const isof_run* run) {
  volatile uint32_t* tally = (uint32_t*)isof_buffer(run, TALLY, sizeof *tally);
  const uint64_t value = isof_argument64(run, VALUE);
  switch (isof_argument32(run, ACTION)) {
    case CRASH:
      raise(SIGSEGV);
      break;
    case LOOP:
      for (;; usleep(100)) ++*tally;
    case FAIL:
      return ISOF_FAILED;
    case EXIT:
      _exit(0);
    case AWAIT_GATE: /* The value is the address of a byte that the host will set. */
      while (!((volatile uint8_t*)run->memory)[value]) usleep(100);
      break;
  }
  ++*tally;
  run->registers[VALUE / 4] = (uint32_t)~value;
  run->registers[VALUE / 4 + 1] = (uint32_t)(~value >> 32);
  return ISOF_DONE;
}
