#include "jit/kernel/scalar_builder.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <unordered_map>

#include "jit/base/flat_map.hpp"
#include "jit/kernel/dead_code.hpp"
#include "jit/kernel/evaluate.hpp"
#include "jit/kernel/peephole.hpp"
#include "jit/kernel/scalar.hpp"

namespace jacana::ir {
namespace {

struct InstructionHash {
  std::size_t operator()(const Instruction& instruction) const {
    std::uint64_t hash =
        (static_cast<unsigned>(instruction.op) << 8) | static_cast<unsigned>(instruction.type);
    for (const ValueId operand : instruction.operands) hash = hash_step(hash, operand);
    return hash_step(hash, instruction.immediate);
  }
};

/// A region that is being recorded. Its code joins its parent's when it closes, after all that was hoisted.
struct Region {
  std::vector<ValueId> code;
  int serial = 0;
  /// Nothing but a constant is hoisted out of a pinned region; the region moves as a whole instead.
  bool pinned = false;
  int deepest_outer_use = 0;
  /// It may be skipped, so a value leaves it only to leave a loop as well.
  bool conditional = false;
};

struct Placement {
  int depth = 0;
  int serial = 0;
  bool varies = false;
};

}  // namespace

struct ScalarBuilder::State {
  Kernel kernel;
  std::vector<Placement> placements;
  std::vector<Region> open = {Region{}};
  int regions_opened = 0;
  int barriers = 0;
  int barrier_depth = 0;
  int vector_depth = 0;  ///< Of the open vector loop, or 0.
  FlatMap<Instruction, ValueId, InstructionHash> expressions;
  FlatMap<Key, ValueId, KeyHash> loads;
  std::unordered_map<Key, Scalars, KeyHash> shared_results;

  int innermost() const { return static_cast<int>(open.size()) - 1; }

  bool visible(ValueId id) const {
    const Placement& placement = placements[id];
    return placement.depth <= innermost() && open[placement.depth].serial == placement.serial;
  }

  int innermost_pinned() const {
    int depth = innermost();
    while (depth > 0 && !open[depth].pinned) --depth;
    return depth;
  }

  /// Appends to the outermost region, from `least_depth` inwards, that sees all the operands.
  ValueId append(const Instruction& instruction, int least_depth) {
    Placement placement{.depth = least_depth, .varies = instruction.op == Op::lane};
    for_each_operand(kernel, instruction, [&](ValueId operand) {
      if (!visible(operand)) throw std::logic_error("kernel IR: a value is used outside its region");
      const Placement& source = placements[operand];
      placement.depth = std::max(placement.depth, source.depth);
      placement.varies = placement.varies || source.varies;
      for (int depth = source.depth + 1; depth <= innermost(); ++depth) {
        open[depth].deepest_outer_use = std::max(open[depth].deepest_outer_use, source.depth);
      }
    });
    while (instruction.op != Op::constant && placement.depth < innermost() &&
           open[placement.depth + 1].conditional)
      ++placement.depth;
    if (instruction.type == Type::index || instruction.op == Op::fold_lanes) placement.varies = false;
    placement.serial = open[placement.depth].serial;
    const auto id = static_cast<ValueId>(kernel.instructions.size());
    kernel.instructions.push_back(instruction);
    placements.push_back(placement);
    open[placement.depth].code.push_back(id);
    return id;
  }

  /// For an instruction that must stay in the region that is open.
  ValueId append_here(Op op, Type type = Type::none, ValueId a = no_value, ValueId b = no_value) {
    return append({op, type, {a, b, no_value}}, innermost());
  }

  ValueId intern(const Instruction& instruction) {
    const auto [known, added] = expressions.try_emplace(instruction, no_value);
    if (added || !visible(known)) {
      known = append(instruction, instruction.op == Op::constant ? 0 : innermost_pinned());
    }
    return known;
  }

  ValueId append_access(Op op, Type type, const Access& access, ValueId value, int least_depth) {
    kernel.accesses.push_back(access);
    return append({op, type, {value, no_value, no_value}, std::ssize(kernel.accesses) - 1}, least_depth);
  }

  void open_region(bool pinned) { open.push_back({.serial = ++regions_opened, .pinned = pinned}); }

  /// The opener travels with its region, so that what is hoisted comes before it.
  ValueId open_with(const Instruction& opener, bool pinned) {
    const ValueId id = append(opener, innermost());
    open.back().code.pop_back();
    open_region(pinned);
    open.back().code.push_back(id);
    placements[id] = {innermost(), open.back().serial, false};
    return id;
  }

  void close_region(int into) {
    const Region closed = std::move(open.back());
    open.pop_back();
    open[into].code.insert(open[into].code.end(), closed.code.begin(), closed.code.end());
  }

  /// Closes a pinned region, whose results are `results`, in the outermost place that can hold it.
  void close_pinned(const Scalars& results) {
    const Region& region = open.back();
    const int outer_use = region.deepest_outer_use;
    const bool varies = std::ranges::any_of(region.code, [&](ValueId id) { return placements[id].varies; });
    int into = innermost() - 1;
    while (into > outer_use && !open[into].pinned) --into;
    close_region(into);
    for (const Scalar& result : results) placements[result.id] = {into, open[into].serial, varies};
  }
};

ScalarBuilder::ScalarBuilder() : state_(std::make_unique<State>()) {}
ScalarBuilder::~ScalarBuilder() = default;

Scalar ScalarBuilder::constant(Type type, double value) {
  return from_bits(type, encode_number(type, value));
}

Scalar ScalarBuilder::from_bits(Type type, std::uint64_t bits) {
  const auto immediate = static_cast<std::int64_t>(bits & all_ones(type));
  return {this, state_->intern({.op = Op::constant, .type = type, .immediate = immediate}), type};
}

Scalar ScalarBuilder::emit(Op op, Type type, Scalar a, Scalar b, Scalar c, std::int64_t immediate) {
  if (is_lanewise(op)) {
    check_types(op, type, a, b, c);
    if (const Scalar simpler = simplify(op, type, a, b, c)) return simpler;
  }
  if (op == Op::splat || op == Op::to_index) {
    if (const auto bits = constant_bits(a)) return from_bits(type, *bits);
  }
  if (op == Op::bitcast && state_->kernel.instructions[a.id].op == Op::bitcast) {
    return {this, state_->kernel.instructions[a.id].operands[0], type};
  }
  const bool commutes = op == Op::add || op == Op::mul || (op >= Op::fma && op <= Op::fma_or_zero);
  if (commutes && (constant_bits(a) || (!constant_bits(b) && a.id > b.id))) std::swap(a, b);
  return {this, state_->intern({op, type, {a.id, b.id, c.id}, immediate}), type};
}

Scalar ScalarBuilder::lookup(const Table& table, Scalar position) {
  if (!std::has_single_bit(table.entries.size()))
    throw std::logic_error("kernel IR: a table needs 2^k entries");
  if (const auto bits = constant_bits(position)) {
    return from_bits(table.type, table.entries[*bits % table.entries.size()]);
  }
  std::vector<Table>& tables = state_->kernel.tables;
  const auto number = std::ranges::find(tables, table) - tables.begin();
  if (number == std::ssize(tables)) tables.push_back(table);
  return emit(Op::lookup, table.type, position, {}, {}, number);
}

Scalars ScalarBuilder::where_rare(Scalar condition, const Scalars& usual,
                                  const std::function<Scalars()>& rare) {
  if (const auto known = constant_bits(condition)) return *known != 0 ? rare() : usual;
  // The outer region holds the cells and the branch, so that they are hoisted together.
  state_->open_region(true);
  Scalars results;
  for (const Scalar& value : usual) results.push_back(cell(value));
  state_->append_here(Op::if_any, Type::none, condition.id);
  state_->open_region(true);
  const Scalars values = rare();
  for (std::size_t i = 0; i < usual.size(); ++i) set(results[i], select(condition, values.at(i), usual[i]));
  end_loop();
  for (Scalar& result : results) result = get(result);
  state_->close_pinned(results);
  return results;
}

Scalars ScalarBuilder::iterate(const Scalars& start, const std::function<Scalar(const Scalars&)>& unfinished,
                               const std::function<Scalars(const Scalars&)>& step) {
  state_->open_region(true);
  Scalars cells;
  for (const Scalar& value : start) cells.push_back(cell(value));
  const Scalar running_cell = cell(unfinished(start));
  state_->append_here(Op::repeat);
  state_->open_region(true);
  Scalars current;
  for (const Scalar& holder : cells) current.push_back(get(holder));
  const Scalar running = get(running_cell);
  Scalars next = step(current);
  for (std::size_t i = 0; i < cells.size(); ++i) next.at(i) = select(running, next.at(i), current[i]);
  const Scalar again = running & unfinished(next);
  for (std::size_t i = 0; i < cells.size(); ++i) set(cells[i], next[i]);
  set(running_cell, again);
  state_->append_here(Op::end, Type::none, again.id);
  state_->close_region(state_->innermost() - 1);
  for (Scalar& holder : cells) holder = get(holder);
  state_->close_pinned(cells);
  return cells;
}

Scalars ScalarBuilder::shared(std::string_view name, const Scalars& arguments,
                              const std::function<Scalars()>& compute) {
  Key key(name.begin(), name.end());
  key.push_back(no_value);
  for (const Scalar& argument : arguments) key.push_back(argument.id);
  const auto found = state_->shared_results.find(key);
  const auto visible = [&](const Scalar& value) { return state_->visible(value.id); };
  if (found != state_->shared_results.end() && std::ranges::all_of(found->second, visible))
    return found->second;
  Scalars results = compute();
  state_->shared_results[key] = results;
  return results;
}

std::optional<std::uint64_t> ScalarBuilder::constant_bits(Scalar value) const {
  const Instruction& instruction = state_->kernel.instructions[value.id];
  if (instruction.op != Op::constant) return std::nullopt;
  return static_cast<std::uint64_t>(instruction.immediate);
}

bool ScalarBuilder::varies(Scalar value) const { return state_->placements[value.id].varies; }

Scalar ScalarBuilder::load(const Access& access, bool changes) {
  const Type type = register_type(access.storage);
  const Key key = {access.buffer,       static_cast<int>(access.storage),
                   access.offset,       access.stride,
                   access.lane_offset,  access.mask,
                   access.displacement, access.constant_stride,
                   access.base,         changes ? state_->barriers : -1};
  const auto [known, added] = state_->loads.try_emplace(key, no_value);
  if (added || !state_->visible(known)) {
    const bool per_lane = access.stride != no_value || access.constant_stride != 0 ||
                          access.lane_offset != no_value || access.mask != no_value;
    // A load that differs between lanes stays under the vector loop that says which of them are active.
    int least_depth = state_->innermost_pinned();
    if (per_lane) least_depth = std::max(least_depth, state_->vector_depth);
    if (changes) least_depth = std::max(least_depth, std::min(state_->barrier_depth, state_->innermost()));
    known = state_->append_access(Op::load, type, access, no_value, least_depth);
    state_->placements[known].varies = per_lane;
  }
  return {this, known, type};
}

void ScalarBuilder::store(const Access& access, Scalar value) {
  state_->append_access(Op::store, Type::none, access, value.id, state_->innermost());
}

void ScalarBuilder::accumulate(const Access& access, Scalar value, Op op) {
  state_->append_access(op, Type::none, access, value.id, state_->innermost());
}

Scalar ScalarBuilder::cell(Scalar initial) {
  return {this, state_->append_here(Op::cell, initial.type, initial.id), initial.type};
}

Scalar ScalarBuilder::get(Scalar cell) {
  return {this, state_->append_here(Op::get, cell.type, cell.id), cell.type};
}

void ScalarBuilder::set(Scalar cell, Scalar value) {
  if (cell.type != value.type) throw std::logic_error("kernel IR: a cell is set to a value of another type");
  state_->append_here(Op::set, Type::none, cell.id, value.id);
  // Inactive lanes keep their old value, so a set under a vector loop makes an outer cell vary.
  Placement& placement = state_->placements[cell.id];
  placement.varies = placement.varies || varies(value) || placement.depth < state_->vector_depth;
}

Scalar ScalarBuilder::begin_loop(Op kind, Scalar begin, Scalar end) {
  const ValueId id = state_->open_with({kind, Type::index, {begin.id, end.id, no_value}}, false);
  if (kind == Op::vector_loop) state_->vector_depth = state_->innermost();
  return {this, id, Type::index};
}

void ScalarBuilder::begin_region(Scalar condition, Frequency frequency) {
  if (!condition) {
    state_->open_with({.op = Op::repeat}, false);
    return;
  }
  state_->open_with({Op::if_any, Type::none, {condition.id, no_value, no_value}, frequency},
                    frequency == rarely);
  state_->open.back().conditional = frequency == often;
}

void ScalarBuilder::effect(Op op, std::int64_t immediate, Scalar a, Scalar b) {
  state_->append({op, Type::none, {a.id, b.id, no_value}, immediate}, state_->innermost());
  if (op != Op::barrier) return;
  ++state_->barriers;
  state_->barrier_depth = state_->innermost();
}

void ScalarBuilder::end_loop(Scalar again) {
  if (state_->vector_depth == state_->innermost()) state_->vector_depth = 0;
  state_->append_here(Op::end, Type::none, again.id);
  state_->close_region(state_->innermost() - 1);
}

Kernel ScalarBuilder::finish() {
  if (state_->innermost() != 0) throw std::logic_error("kernel IR: a region is still open");
  return without_dead_code(state_->kernel, state_->open[0].code);
}

}  // namespace jacana::ir
