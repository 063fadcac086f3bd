#pragma once

#include "jit/schedule/schedule.hpp"

namespace jacana::passes {

/// Finds kernels and products that each need only their own rows of what the others write, and makes them one
/// kernel: a parallel loop over tiles of rows, which runs all of them on one tile before the next. What they
/// hand each other then stays in the cache, and never exists whole.
void tile_loops(Schedule& schedule, const Machine& machine);

}  // namespace jacana::passes
