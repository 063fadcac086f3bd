#pragma once

#include "jit/ir/graph.hpp"
#include "jit/ir/kernel.hpp"
#include "jit/passes/fusion.hpp"

namespace jacana::passes {

/// Stands for a buffer. The graph's parameters have the first slots.
using SlotId = int;

/// A generated kernel and what it is launched with.
struct Launch {
  ir::Kernel kernel;
  std::vector<std::int64_t> arguments;
  /// Which arguments are the addresses of which slots.
  std::vector<std::pair<int, SlotId>> buffers;
  /// The extent of the loop that threads share, in pieces that start at multiples of `alignment`.
  std::int64_t parallel_extent = 1;
  std::int64_t alignment = 1;
  /// An estimate for the whole launch.
  double cycles = 0;
};

struct StridedOperand {
  SlotId slot = 0;
  std::int64_t offset = 0;
  Shape strides;
};

/// A `Contract` for the packed matrix product.
struct ProductStep {
  ir::TensorType type;
  std::int64_t depth = 0;
  StridedOperand a;
  StridedOperand b;
  SlotId result = 0;
};

/// A call, or control flow that the host runs.
struct ProcedureStep {
  ir::Procedure procedure;
  std::vector<SlotId> inputs;
  std::vector<SlotId> results;
  std::vector<std::int64_t> input_bytes;
};

using Step = std::variant<Launch, ProductStep, ProcedureStep>;

struct Slot {
  std::int64_t bytes = 0;
  /// Where it lies in the block that holds the intermediates; -1 for a parameter or an output.
  std::int64_t arena_offset = -1;
};

/// All that it takes to run a graph, for any back end.
struct Schedule {
  std::vector<Step> steps;
  std::vector<Slot> slots;
  int parameter_count = 0;
  /// An output may be a parameter, and two may share a slot.
  std::vector<SlotId> outputs;
  std::vector<std::pair<SlotId, ir::Check>> verdicts;
  std::int64_t arena_bytes = 0;
};

/// Simplifies, fuses, lowers and plans memory.
Schedule make_schedule(const ir::Graph& graph, const FusionOptions& options);

/// Gives each intermediate a place in the arena, which it shares with those that are not live at the same
/// time.
void plan_memory(Schedule& schedule);

}  // namespace jacana::passes
