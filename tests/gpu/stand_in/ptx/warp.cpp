#include "tests/gpu/stand_in/ptx/warp.hpp"

#include <algorithm>

namespace jacana::test_gpu {
namespace {

template <class T>
void blend(T* output, const T* results, Mask mask) {
#pragma omp simd
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const T chosen = -static_cast<T>(mask >> lane & 1);
    output[lane] = (results[lane] & chosen) | (output[lane] & ~chosen);
  }
}

}  // namespace

void Warp::commit(uint32_t* output) const { blend(output, scratch.narrow, active); }
void Warp::commit(uint64_t* output) const { blend(output, scratch.wide, active); }

Mask Warp::where(Slot predicate) const {
  const uint32_t* holds = lanes<bool>(predicate);
  Mask mask = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) mask |= (holds[lane] & 1) << lane;
  return mask & active;
}

void Warp::set_aside(Mask lanes, uint32_t place) {
  for_lanes(lanes, [&](unsigned lane) { places[lane] = place; });
  active &= ~lanes;
  stop = active == 0 ? 0 : std::min(stop, place);
}

void Warp::run() {
  const Instruction* code = kernel->code.data();
  while (const Mask ready = live & ~at_barrier & ~waiting) {
    next = stop = UINT32_MAX;
    for_lanes(ready, [&](unsigned lane) { next = std::min(next, places[lane]); });
    for_lanes(ready, [&](unsigned lane) {
      if (places[lane] == next) {
        active |= Mask{1} << lane;
      } else {
        stop = std::min(stop, places[lane]);
      }
    });
    while (next < stop) {
      const Instruction& instruction = code[next++];
      instruction.run(*this, instruction);
    }
    set_aside(active, next);
  }
  if (waiting != 0) {
    next = places[std::countr_zero(waiting)] + 1;
    fail(CUDA_ERROR_LAUNCH_FAILED, "lanes {:#010x} wait for lanes of their mask that never come", waiting);
  }
}

}  // namespace jacana::test_gpu
