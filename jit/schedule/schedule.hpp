#pragma once

#include "jit/graph/graph.hpp"
#include "jit/kernel/kernel.hpp"
#include "jit/schedule/fusion.hpp"

namespace jacana::passes {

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
};

struct StridedOperand {
  SlotId slot = 0;
  std::int64_t offset = 0;
  Shape strides;

  const void* start(void* const* slots, DType dtype) const {
    return static_cast<const std::byte*>(slots[slot]) + (offset * itemsize(dtype));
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
  /// A band may run it in pieces along this axis of the result, if the extent is above 1.
  int parallel_axis = 0;
  std::int64_t parallel_extent = 1;
  /// An estimate.
  double cycles = 0;
};

/// Kernels and products that run tile by tile, all of them on some rows before any goes on to the next. So a
/// row-wise reduction and its consumers pass over memory once, and what they hand each other stays in the
/// cache.
struct Band {
  /// A slot that only the band uses, of which each thread holds one tile.
  struct Scratch {
    SlotId slot = 0;
    std::int64_t bytes = 0;
    std::int64_t offset = 0;
  };

  using Member = std::variant<Launch, ProductStep>;

  std::vector<Member> members;
  /// For each member, how many indices of its parallel loop make a tile.
  std::vector<std::int64_t> units;
  std::int64_t tiles = 0;
  std::vector<Scratch> scratch;
  std::int64_t scratch_bytes = 0;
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
  /// If positive, a loop that is one kernel, but too long to wait for. Its first body then takes this many
  /// steps, and its second takes the rest.
  std::int64_t stretch = 0;
  /// A call whose operands must be copied to the host's memory, and its results back.
  bool host_fallback = false;
};

using Step = std::variant<Launch, Band, ProductStep, ProcedureStep>;

const std::vector<SlotUse>& buffers_of(const Band::Member& member);
/// But for a band's scratch.
std::vector<SlotUse> slots_of(const Step& step);

struct Slot {
  std::int64_t bytes = 0;
  /// Where it lies in the block that holds the intermediates; -1 for a parameter, an output or scratch.
  std::int64_t arena_offset = -1;
};

/// For each `Check`, the slot of its `IndexCheck`.
using IndexChecks = std::vector<std::pair<SlotId, ir::Check>>;

/// All that it takes to run a graph, as plain data that any back end can compile or print.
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

/// A tile should touch about this many bytes.
void form_bands(Schedule& schedule, std::int64_t tile_bytes);

/// Gives each intermediate a place in the arena, which it shares with those that are not live at the same
/// time.
void plan_memory(Schedule& schedule);

}  // namespace jacana::passes
