#pragma once

#include "jit/base/isa.hpp"
#include "jit/cpu/native/program.hpp"
#include "jit/kernel/kernel.hpp"

namespace jacana::native {

/// Loads, or stores, that are made together. They differ only in their displacements, which are consecutive.
struct Run {
  std::int32_t first = 0;  ///< In `Plan::run_members`.
  std::int32_t size = 0;
  ir::ValueId after = ir::no_value;  ///< The instruction that it follows.
};

/// What is decided about a kernel before any code is written.
struct Plan {
  struct Facts {
    ir::ValueId region = ir::no_value;  ///< The instruction that opens the region round it.
    ir::ValueId end = ir::no_value;     ///< Of the region that it opens.
    ir::ValueId vector_loop = ir::no_value;
    ir::ValueId last_use = ir::no_value;
    std::int32_t uses = 0;
    bool is_rare = false;
    bool varies = false;  ///< Its lanes may differ.
  };

  struct VectorLoop {
    int units = 1;
    /// An unmasked copy of the loop takes the whole vectors, and a masked one the rest.
    bool has_whole_copy = true;
    bool has_masked_copy = true;
  };

  Plan(const ir::Kernel& kernel, ir::Isa isa);

  std::span<const ir::ValueId> members(const Run& run) const {
    return std::span(run_members).subspan(run.first, run.size);
  }

  std::vector<Facts> facts;
  Layout layout;
  std::map<ir::ValueId, VectorLoop> vector_loops;
  /// Every memory access, in the order of `Run::after`.
  std::vector<Run> runs;
  std::vector<ir::ValueId> run_members;
};

constexpr bool is_per_lane(const ir::Access& access) {
  return access.stride != ir::no_value || access.constant_stride != 0 || access.lane_offset != ir::no_value;
}

constexpr bool is_contiguous(const ir::Access& access) {
  return access.stride == ir::no_value && access.constant_stride == 1 && access.lane_offset == ir::no_value;
}

}  // namespace jacana::native
