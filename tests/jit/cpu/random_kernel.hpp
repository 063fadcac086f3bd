#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "jit/kernel/kernel.hpp"

namespace jacana::testing {

/// A kernel whose results do not depend on the number of lanes, and all that it needs to run.
struct KernelCase {
  /// No longer than the kernel needs.
  struct Buffer {
    int argument = 0;
    ir::Storage storage = ir::Storage::f32;
    std::vector<std::byte> bytes;
  };

  ir::Kernel kernel;
  std::vector<std::int64_t> arguments;
  std::vector<Buffer> buffers;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

struct KernelRecipe {
  int operations = 10;
  bool has_vector_loop = true;
  bool has_regions = false;
  /// Float arithmetic on mostly finite numbers, as in a Jacobian.
  bool is_derivative = false;
};

KernelCase random_kernel(std::uint64_t seed, const KernelRecipe& recipe);

}  // namespace jacana::testing
