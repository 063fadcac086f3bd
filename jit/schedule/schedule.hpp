#pragma once

#include <map>

#include "jit/analysis/strided.hpp"
#include "jit/graph/graph.hpp"
#include "jit/kernel/kernel.hpp"
#include "jit/schedule/fusion.hpp"

namespace jacana::passes {

/// A multiple of every back end's lane count, so that only the last piece of a shared loop has a tail.
inline constexpr std::int64_t vector_alignment = 64;

/// Stands for a buffer. The graph's parameters have the first slots.
using SlotId = int;

/// What a step does with a slot.
struct SlotUse {
  SlotId slot = 0;
  bool written = false;
  /// For a kernel, the launch argument that takes its address.
  int argument = 0;
  /// If positive, index i of the kernel's parallel loop touches only piece i of this size.
  std::int64_t bytes_per_index = 0;
};

struct StridedOperand {
  SlotId slot = 0;
  Strided layout;

  /// The address of its origin.
  const void* start(void* const* slots) const {
    return static_cast<const std::byte*>(slots[slot]) + (layout.origin.offset * itemsize(layout.dtype));
  }
};

/// A `Contract` for the packed matrix product.
struct ProductStep {
  ir::TensorType type;
  std::int64_t depth = 0;
  StridedOperand a;
  StridedOperand b;
  SlotId result = 0;
  bool derivative = false;
  std::vector<SlotUse> buffers;
  /// A tiled loop may run it in pieces along this axis of the result, if the extent is above 1.
  int parallel_axis = 0;
  std::int64_t parallel_extent = 1;
  /// An estimate.
  double cycles = 0;
};

/// What a kernel calls. The kernel passes a table of addresses, which the callee takes as its slots.
struct Callee {
  /// The launch argument that takes the callee's own address.
  int argument = 0;
  /// Its slots are 0, 1 and 2. If `piece` is positive, the next two are a range of the parallel axis, which
  /// starts at a multiple of that.
  std::optional<ProductStep> product;
  std::int64_t piece = 0;
  /// Or a routine, whose slots are its inputs and then its outputs.
  std::shared_ptr<const ir::Routine> routine;
  std::size_t inputs = 0;
  std::size_t outputs = 0;
};

/// A generated kernel and what it is launched with.
struct Launch {
  ir::Kernel kernel;
  std::vector<std::int64_t> arguments;
  std::vector<SlotUse> buffers;
  /// The extent of the loop that threads share, in pieces that start at multiples of `alignment`.
  std::int64_t parallel_extent = 1;
  std::int64_t alignment = 1;
  /// For a GPU: the extents of the outermost loops, whose iterations are all independent, and the greatest
  /// length of the loop that they hold.
  Shape independent_extents;
  std::int64_t inner_extent = 1;
  /// An estimate for the whole launch.
  double cycles = 0;
  /// Memory of which each thread has its own, and the launch argument that takes its address.
  std::int64_t local_bytes = 0;
  int local_argument = -1;
  std::vector<Callee> callees;
  /// It holds a `While` or a `Branch`, so the estimate is a guess.
  bool has_control_flow = false;
};

struct Schedule;

/// A call, or control flow that the host runs.
struct ProcedureStep {
  ir::Procedure procedure;
  std::vector<SlotId> inputs;
  std::vector<SlotId> results;
  std::vector<std::int64_t> input_bytes;
  /// One for each of `bodies_of(procedure)`.
  std::vector<Schedule> bodies;
  /// For each carry of a loop, its own position. For each result of a branch, the parameter of the bodies
  /// that has the same slot, or -1.
  Reusable reusable;
  /// For each body and each of those, whether the body leaves it in that parameter's memory.
  std::vector<std::vector<bool>> in_place;
  /// A call whose operands must be copied to the host's memory, and its results back.
  bool host_fallback = false;
};

using Step = std::variant<Launch, ProductStep, ProcedureStep>;

std::vector<SlotUse> slots_of(const Step& step);

struct Slot {
  std::int64_t bytes = 0;
  /// Where it lies in the block that holds the intermediates; -1 for a parameter, an output or what no step
  /// uses.
  std::int64_t arena_offset = -1;
};

/// For each `Check`, the slot of its `IndexCheck`.
using IndexChecks = std::vector<std::pair<SlotId, ir::Check>>;

/// All that it takes to run a graph: a tree of loops, branches and kernels. It is plain data that any back
/// end can compile or print.
struct Schedule {
  std::vector<Step> steps;
  std::vector<Slot> slots;
  int parameter_count = 0;
  /// An output may be a parameter, and two may share a slot.
  std::vector<SlotId> outputs;
  IndexChecks index_checks;
  std::int64_t arena_bytes = 0;
  /// If asked for: for each slot that a kernel or a product writes, what it holds and why.
  std::vector<std::string> notes;
};

/// Gives each stored node a slot, and makes a step of each group. Bodies are left for the pipeline to
/// schedule.
Schedule lower(const ir::Graph& graph, const Fusion& fusion, const FusionOptions& options, bool with_notes);

/// Gives each intermediate a place in the arena, which it shares with those that are not live at the same
/// time.
void plan_memory(Schedule& schedule);

/// The same for some slots that only these steps use. Returns the size of their arena.
std::int64_t plan_memory(std::span<const Step* const> steps, std::map<SlotId, Slot>& slots);

}  // namespace jacana::passes
