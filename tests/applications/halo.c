/* A step of a stencil: it blends its neighbours' edges into a tile, and makes an edge for them.
 * test_graph_on_hhhs.py has its manifest and the same sums in NumPy. */
#include "isof/kernel.h"

enum { TILE = 0x10, LEFT = 0x18, RIGHT = 0x20, NEXT = 0x28, EDGE = 0x30 };
enum { TILE_WORDS = 0x38, EDGE_WORDS = 0x3C, SALT = 0x40 };

isof_status isof_kernel_run_1(const isof_run* run) {
  const uint64_t tile_words = isof_argument32(run, TILE_WORDS);
  const uint64_t edge_words = isof_argument32(run, EDGE_WORDS);
  const uint32_t* tile = (const uint32_t*)isof_buffer(run, TILE, 4 * tile_words);
  const uint32_t* left = (const uint32_t*)isof_buffer(run, LEFT, 4 * edge_words);
  const uint32_t* right = (const uint32_t*)isof_buffer(run, RIGHT, 4 * edge_words);
  uint32_t* next = (uint32_t*)isof_buffer(run, NEXT, 4 * tile_words);
  uint32_t* edge = (uint32_t*)isof_buffer(run, EDGE, 4 * edge_words);
  if (!tile || !left || !right || !next || !edge) return ISOF_OUT_OF_RANGE;

  for (uint64_t at = 0; at < tile_words; ++at) {
    const uint64_t across = at % edge_words;
    next[at] = 3 * tile[at] + left[across] + 5 * right[across] + isof_argument32(run, SALT);
    edge[across] = next[at];
  }
  return ISOF_DONE;
}
