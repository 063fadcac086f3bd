#pragma once

#include "jit/schedule/schedule.hpp"

/// Which elements a kernel touches, in terms of the loops that it shares with other kernels. Where a load
/// names the same element as an earlier store, the value can stay in a register.
namespace jacana::passes {

/// An element's position in its buffer: a constant, and then a factor for each shared loop's counter.
using Position = std::vector<std::int64_t>;

struct Footprint {
  /// The instructions that open the shared loops. None if the kernel has no vector loop.
  std::vector<ir::ValueId> shared_loops;
  /// For each access. Empty if it has no such position, or is a store that does not always run.
  std::vector<Position> positions;
};

/// The extents of a kernel's outer loops, down to its only vector loop, if their iterations are independent.
std::optional<Shape> lane_extents(const Launch& launch);

/// Unless `shared` is 0, the kernel has that many `lane_extents`, or no vector loop.
Footprint footprint_of(const Launch& launch, std::size_t shared);

}  // namespace jacana::passes
