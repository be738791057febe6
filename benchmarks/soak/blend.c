/* The soak's kernel: a join for graphs, and a stream whose answers depend on their order. */
#include <isof/arguments.h>

enum { MOST_MESSAGE_BYTES = 4096 };

isof_status isof_kernel_run_1(const isof_run* run) {
  const uint64_t count = isof_argument32(run, ISOF_OFFSET_count);
  const uint32_t* a = (const uint32_t*)isof_buffer(run, ISOF_OFFSET_a, 4 * count);
  const uint32_t* b = (const uint32_t*)isof_buffer(run, ISOF_OFFSET_b, 4 * count);
  uint32_t* result = (uint32_t*)isof_buffer(run, ISOF_OFFSET_result, 4 * count);
  if (!a || !b || !result) return ISOF_OUT_OF_RANGE;
  for (uint64_t at = 0; at < count; ++at) result[at] = 3 * a[at] + b[at];
  return ISOF_DONE;
}

/* Adds the message's number to each byte, so that a lost or doubled one spoils all after it. */
isof_status isof_kernel_message_1(const isof_run* run, const isof_message* message) {
  static uint8_t number, output[MOST_MESSAGE_BYTES];
  (void)run;
  if (message->size > sizeof output) return ISOF_FAILED;
  ++number;
  for (size_t at = 0; at < message->size; ++at) output[at] = message->bytes[at] + number;
  message->emit(message, output, message->size);
  return ISOF_DONE;
}
