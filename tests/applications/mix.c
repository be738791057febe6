/* result += a * factor + b, so that what `result` held before shows. Two values of a[0] are orders.
 */
#include <isof/kernel.h>
#include <stdlib.h>
#include <unistd.h>

enum { CRASH = 0xDEAD0000, DAWDLE = 0x51000000 };

isof_status isof_kernel_run_1(const isof_run* run) {
  const uint32_t count = isof_argument32(run, 0x28), factor = isof_argument32(run, 0x2c);
  const uint32_t* a = (uint32_t*)isof_buffer(run, 0x10, 4ull * count);
  const uint32_t* b = (uint32_t*)isof_buffer(run, 0x18, 4ull * count);
  uint32_t* result = (uint32_t*)isof_buffer(run, 0x20, 4ull * count);
  if (!a || !b || !result) return ISOF_OUT_OF_RANGE;
  if (count && a[0] == CRASH) abort();
  if (count && a[0] >> 24 == DAWDLE >> 24) usleep(1000 * (a[0] & 0xffff));
  for (uint32_t at = 0; at < count; ++at) result[at] += a[at] * factor + b[at];
  return ISOF_DONE;
}
