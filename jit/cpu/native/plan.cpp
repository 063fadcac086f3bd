#include "jit/cpu/native/plan.hpp"

#include <tuple>

#include "jit/cpu/native/tiles.hpp"

namespace jacana::native {
namespace {

using ir::Instruction;
using ir::Kernel;
using ir::no_value;
using ir::Op;
using ir::Type;
using ir::ValueId;
using AllFacts = std::vector<Plan::Facts>;

/// Interleaved code must still fit the processor's cache of decoded instructions.
constexpr int most_interleaved_steps = 1200;
/// Beyond this, four units are no faster than two, unless an inner loop makes their chains longer.
constexpr int most_steps_for_four = 64;
/// Bounds the time to compile it, which its rare regions add to.
constexpr int most_interleaved_instructions = 2400;
/// A longer loop is written once, masked.
constexpr int most_duplicated_instructions = 2000;
constexpr int most_passes = 4;

AllFacts find_structure(const Kernel& kernel) {
  AllFacts facts(kernel.instructions.size());
  Plan::Facts inside;
  for (ValueId id = 0; id < std::ssize(facts); ++id) {
    const Instruction& instruction = kernel.instructions[id];
    facts[id] = inside;
    for_each_operand(kernel, instruction, [&](ValueId operand) {
      ++facts[operand].uses;
      facts[operand].last_use = id;
    });
    if (ir::opens_region(instruction.op)) inside.region = id;
    if (instruction.op == Op::vector_loop) inside.vector_loop = id;
    if (instruction.op == Op::if_any && instruction.immediate == ir::rarely) inside.is_rare = true;
    if (instruction.op != Op::end) continue;
    Plan::Facts& opener = facts[inside.region];
    opener.end = id;
    inside = {.region = opener.region, .vector_loop = opener.vector_loop, .is_rare = opener.is_rare};
  }
  return facts;
}

/// Returns whether a cell was found to vary after it had been read.
bool spread_variation(const Kernel& kernel, AllFacts& facts, bool cells_vary) {
  bool changed = false;
  for (ValueId id = 0; id < std::ssize(facts); ++id) {
    const Instruction& instruction = kernel.instructions[id];
    if (instruction.type == Type::index || instruction.op == Op::fold_lanes) continue;
    bool varies =
        facts[id].varies || instruction.op == Op::lane || (instruction.op == Op::cell && cells_vary);
    if (ir::is_memory(instruction.op)) varies = varies || is_per_lane(kernel.accesses[instruction.immediate]);
    for_each_operand(kernel, instruction, [&](ValueId operand) { varies = varies || facts[operand].varies; });
    facts[id].varies = varies;
    if (instruction.op != Op::set) continue;
    Plan::Facts& cell = facts[instruction.operands[0]];
    if (cell.varies || !(varies || cell.vector_loop != facts[id].vector_loop)) continue;
    cell.varies = true;
    changed = true;
  }
  return changed;
}

bool is_mostly_wide(const Kernel& kernel, const AllFacts& facts, bool has_vector_loop) {
  int lead = 0;
  for (ValueId id = 0; id < std::ssize(facts); ++id) {
    const Type type = kernel.instructions[id].type;
    const bool counts = !has_vector_loop || (facts[id].varies && facts[id].vector_loop != no_value);
    if (!counts || facts[id].is_rare) continue;
    // Indices, and the halves of f32 functions that work in f64, should not cost a kernel its lanes.
    if (ir::is_wide(type)) lead += type == Type::f64 ? 2 : 1;
    if (type == Type::f32 || type == Type::i32) lead -= 4;
  }
  return lead > 0;
}

/// The size of a vector loop, for one unit.
struct LoopSize {
  int instructions = 0;
  int usual_steps = 0;
  int registers = 0;
  int totals = 0;  ///< The registers of the cells that come into the loop.
  bool has_inner_loop = false;
};

LoopSize measure_loop(const Kernel& kernel, const AllFacts& facts, const Layout& layout, ValueId loop) {
  LoopSize size;
  std::vector<int> expiring(facts[loop].end + 1 - loop);
  int live = 0;
  for (ValueId id = loop + 1; id <= facts[loop].end; ++id) {
    const Instruction& instruction = kernel.instructions[id];
    const int parts = layout.split(ir::is_wide(instruction.type));
    ++size.instructions;
    live -= expiring[id - loop];
    if (facts[id].is_rare) continue;
    if (instruction.op == Op::loop || instruction.op == Op::repeat) size.has_inner_loop = true;
    if (const ValueId cell = instruction.operands[0];
        instruction.op == Op::set && facts[cell].vector_loop == no_value) {
      size.totals += layout.split(ir::is_wide(kernel.instructions[cell].type));
    }
    if (!facts[id].varies) continue;
    const bool by_rows =
        ir::is_memory(instruction.op) && !is_contiguous(kernel.accesses[instruction.immediate]);
    size.usual_steps += by_rows ? 4 * layout.lanes : parts;
    const bool takes_vector = instruction.type != Type::mask || !layout.evex;
    if (facts[id].last_use == no_value || !takes_vector) continue;
    live += parts;
    expiring[facts[id].last_use - loop] += parts;
    size.registers = std::max(size.registers, live);
  }
  return size;
}

int choose_units(const LoopSize& size, const Layout& layout) {
  const bool has_many = layout.vector_registers() > 16;
  const auto fits = [&](int units, int registers) {
    return units * (size.registers + size.totals) <= registers &&
           units * size.usual_steps <= most_interleaved_steps &&
           units * size.instructions <= most_interleaved_instructions;
  };
  if (fits(4, has_many ? 30 : 15) && (size.has_inner_loop || size.usual_steps <= most_steps_for_four))
    return 4;
  // A second chain of dependent instructions gains more than a few spills cost.
  return fits(2, has_many ? 32 : (size.totals > 0 ? 18 : 26)) ? 2 : 1;
}

Plan::VectorLoop plan_loop(const Kernel& kernel, const AllFacts& facts, const Layout& layout, ValueId id) {
  const LoopSize size = measure_loop(kernel, facts, layout, id);
  // Without masked loads and stores, the masked copy takes one lane at a time.
  const bool masks_memory = layout.vector_bytes > 16;
  Plan::VectorLoop loop{choose_units(size, layout),
                        size.instructions <= most_duplicated_instructions || !masks_memory};
  const Instruction& begin = kernel.instructions[kernel.instructions[id].operands[0]];
  const Instruction& end = kernel.instructions[kernel.instructions[id].operands[1]];
  if (begin.op != Op::constant || end.op != Op::constant || end.immediate <= begin.immediate) return loop;
  // A short loop of known length should leave little to the masked copy.
  const std::int64_t length = end.immediate - begin.immediate;
  const std::int64_t vectors = length / layout.lanes;
  while (loop.units > 1 && (vectors < loop.units || (vectors < 4 * loop.units && vectors % loop.units != 0)))
    loop.units /= 2;
  loop.has_masked_copy = length % (std::int64_t{layout.lanes} * loop.units) != 0;
  loop.has_whole_copy = !loop.has_masked_copy || (loop.has_whole_copy && vectors > 0);
  return loop;
}

/// A run of loads goes where its first member is. Stores go as early as their operands allow, which frees
/// their registers.
ValueId choose_position(const Kernel& kernel, const AllFacts& facts, std::span<const ValueId> members,
                        bool stores_move) {
  if (kernel.instructions[members[0]].op != Op::store || !stores_move) return std::ranges::min(members);
  ValueId ready = facts[members[0]].region;
  for (const ValueId id : members) {
    for_each_operand(kernel, kernel.instructions[id],
                     [&](ValueId operand) { ready = std::max(ready, operand); });
  }
  return ready;
}

void find_runs(const Kernel& kernel, Plan& plan) {
  const bool stores_move = std::ranges::count(kernel.instructions, Op::accumulate, &Instruction::op) == 0;
  const auto access = [&](ValueId id) -> const ir::Access& {
    return kernel.accesses[kernel.instructions[id].immediate];
  };
  const auto family = [&](ValueId id) {
    const ir::Access& a = access(id);
    return std::tuple(a.buffer, a.offset, plan.facts[id].region, kernel.instructions[id].op, a.storage,
                      a.stride, a.lane_offset, a.mask, a.constant_stride, a.base);
  };
  std::vector<ValueId>& members = plan.run_members;
  std::vector<ValueId> grouped;
  for (ValueId id = 0; id < std::ssize(plan.facts); ++id) {
    const Op op = kernel.instructions[id].op;
    if (!ir::is_memory(op)) continue;
    const bool may_move = op == Op::load || (stores_move && plan.facts[id].vector_loop != no_value);
    const bool groups = may_move && is_per_lane(access(id)) && !is_contiguous(access(id)) &&
                        ir::byte_size(access(id).storage) >= 4;
    (groups ? grouped : members).push_back(id);
  }
  for (std::int32_t i = 0; i < std::ssize(members); ++i) plan.runs.push_back({i, 1});
  std::ranges::sort(grouped, {}, [&](ValueId id) { return std::pair(family(id), access(id).displacement); });
  ValueId previous = no_value;
  for (const ValueId id : grouped) {
    const int longest = plan.layout.part_lanes(ir::byte_size(access(id).storage) == 8);
    const bool continues = previous != no_value && plan.runs.back().size < longest &&
                           access(id).displacement == access(previous).displacement + 1 &&
                           family(id) == family(previous);
    if (!continues) plan.runs.push_back({static_cast<std::int32_t>(members.size()), 0});
    ++plan.runs.back().size;
    members.push_back(id);
    previous = id;
  }
  const bool has_barrier = contains(kernel, Op::barrier);
  for (Run& run : plan.runs) {
    const bool may_meet_barrier = has_barrier && plan.facts[members[run.first]].vector_loop == no_value;
    run.after = choose_position(kernel, plan.facts, plan.members(run), stores_move && !may_meet_barrier);
  }
  // A load comes before a store that follows the same instruction, since that may be the load itself.
  std::ranges::sort(plan.runs, {}, [&](const Run& run) {
    return std::tuple(run.after, kernel.instructions[members[run.first]].op, run.first);
  });
}

}  // namespace

Plan::Plan(const Kernel& kernel, ir::Isa isa) : facts(find_structure(kernel)) {
  const bool has_vector_loop = contains(kernel, Op::vector_loop);
  for (int pass = 1; has_vector_loop && spread_variation(kernel, facts, pass == most_passes);) ++pass;
  layout.vector_bytes = vector_bytes(isa);
  layout.evex = isa == ir::Isa::avx512;
  layout.mostly_wide = is_mostly_wide(kernel, facts, has_vector_loop);
  if (has_vector_loop) {
    layout.lanes = layout.vector_bytes / (layout.mostly_wide ? 8 : 4);
    for (ValueId id = 0; id < std::ssize(facts); ++id) {
      if (kernel.instructions[id].op != Op::vector_loop) continue;
      vector_loops[id] = plan_loop(kernel, facts, layout, id);
      layout.units = std::max(layout.units, vector_loops[id].units);
    }
  }
  find_runs(kernel, *this);
}

}  // namespace jacana::native
