#include "jit/source/mapping.hpp"

#include <algorithm>

namespace jacana::cuda {
namespace {

using namespace ir;

constexpr int block_team = 256;
/// Up to this length, one warp reduces a line without waiting at a barrier.
constexpr std::int64_t longest_warp_line = 1024;
/// Only a short kernel is bound by memory, and only a long loop has threads to spare.
constexpr std::size_t longest_widened_kernel = 160;
constexpr std::int64_t least_widened_tasks = 1 << 16;

int width_of(const Kernel& kernel) {
  int widest = 0;
  for (const Access& access : kernel.accesses) {
    if (access.constant_stride == 1) widest = std::max(widest, byte_size(access.storage));
  }
  return widest == 0 ? 1 : std::min(4, 16 / widest);
}

}  // namespace

Mapping mapping_of(const passes::Launch& launch) {
  const std::vector<Instruction>& instructions = launch.kernel.instructions;
  const Shape& extents = launch.independent_extents;
  Mapping mapping{.independent_loops = static_cast<int>(extents.size()),
                  .argument_count = static_cast<int>(launch.arguments.size() + extents.size() + 1),
                  .local_argument = launch.local_argument,
                  .local_bytes = launch.local_bytes};
  int loops = 0;
  int vector_loop = -1;
  for (const Instruction& instruction : instructions) {
    if (instruction.op == Op::vector_loop) vector_loop = loops;
    if (instruction.op == Op::vector_loop || instruction.op == Op::loop) ++loops;
  }
  if (contains(launch.kernel, Op::barrier)) {
    mapping.team = block_team;
  } else if (vector_loop >= mapping.independent_loops) {
    const bool shuffles = std::ranges::count(instructions, Op::shuffle, &Instruction::op) > 0;
    mapping.team = shuffles || launch.inner_extent <= longest_warp_line ? warp_lanes : block_team;
  } else if (vector_loop >= 0 && vector_loop == loops - 1 && instructions.size() <= longest_widened_kernel &&
             element_count(extents) >= least_widened_tasks) {
    mapping.width = width_of(launch.kernel);
  }
  return mapping;
}

std::vector<std::int64_t> arguments_of(const passes::Launch& launch, const Mapping& mapping) {
  std::vector<std::int64_t> arguments = launch.arguments;
  Shape tasks = launch.independent_extents;
  arguments.insert(arguments.end(), tasks.begin(), tasks.end());
  if (mapping.width > 1) tasks.back() = (tasks.back() + mapping.width - 1) / mapping.width;
  arguments.push_back(element_count(tasks));
  return arguments;
}

}  // namespace jacana::cuda
