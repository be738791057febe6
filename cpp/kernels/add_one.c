/* The paper's example: result[i] = source[i] + 1. The offsets are those of add_one.json. */
#include <string.h>

#include "isof/kernel.h"

enum { SOURCE = 0x10, RESULT = 0x1C, COUNT = 0x28 };

isof_status isof_kernel_run_1(const isof_run* run) {
  const uint64_t bytes = isof_argument32(run, COUNT) * (uint64_t)sizeof(uint32_t);
  const uint8_t* source = isof_buffer(run, SOURCE, bytes);
  uint8_t* result = isof_buffer(run, RESULT, bytes);
  if (!source || !result) return ISOF_OUT_OF_RANGE;
  for (uint64_t at = 0; at < bytes; at += sizeof(uint32_t)) {
    uint32_t value;
    memcpy(&value, source + at, sizeof value);
    ++value;
    memcpy(result + at, &value, sizeof value);
  }
  return ISOF_DONE;
}
