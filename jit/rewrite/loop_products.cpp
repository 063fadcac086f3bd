// The parts of `OpenLoop` that deal with products by fixed matrices, such as a recurrent network's weights.
#include <algorithm>
#include <set>
#include <utility>

#include "jit/analysis/in_place.hpp"
#include "jit/kernel/element.hpp"
#include "jit/rewrite/open_loop.hpp"
#include "jit/rewrite/simplify.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

/// Fewer steps repay nothing that is prepared for them.
constexpr std::int64_t least_repaying_steps = 4;
/// A kernel transposes a matrix several times slower than the product does.
constexpr std::int64_t least_transposing_steps = 16;
/// A smaller matrix stays in the nearest cache from step to step.
constexpr std::int64_t least_streamed_elements = 4096;
/// A product of fewer rows reads the other operand where it lies.
constexpr std::int64_t least_packing_rows = 5;
/// A product of fewer rows becomes a kernel.
constexpr std::int64_t least_routine_rows = 4;

bool takes_step_axis(const Node& node) { return node.is<Elementwise, View, Reshape, Contract>(); }

/// Whether reading the operand `fixed` is much of the cost of a product, and whether stacking `stacked` over
/// the steps takes little memory, or little more than `held` does. The tiles of a tiled loop have too many
/// rows.
bool repays_stacking(const Graph& step, const Node& product, NodeId fixed, const TensorType& stacked,
                     const TensorType& held, std::int64_t steps) {
  constexpr std::int64_t most_rows = 32;
  constexpr std::int64_t little_memory = 16 << 20;
  const std::int64_t read = std::min(step[fixed].type.size(), step[viewed_node(step, fixed)].type.size());
  return product.type.size() * step[product.inputs[0]].type.shape.back() <= most_rows * read &&
         read >= std::max({least_streamed_elements, stacked.size(), held.size()}) &&
         (stacked.size() <= 8 * held.size() || stacked.bytes() <= little_memory / steps);
}

IndexMap with_step_axis(const IndexMap& map) {
  IndexMap wider(map.axes() + 1, map.variables() + 1);
  wider.coefficient(0, 0) = 1;
  for (int axis = 0; axis < map.axes(); ++axis) {
    wider.constant(axis + 1) = map.constant(axis);
    for (int variable = 0; variable < map.variables(); ++variable)
      wider.coefficient(axis + 1, variable + 1) = map.coefficient(axis, variable);
  }
  return wider;
}

/// Whether the matrix product would transpose this right operand each time that it runs.
bool is_transposed(const Graph& graph, NodeId id) {
  const auto* view = graph[id].as<View>();
  if (view == nullptr) return false;
  const TensorType& source = graph[graph[id].inputs[0]].type;
  return graph[id].type.size() <= source.size() &&
         view->map.flattened(source.shape).coefficient(0, graph[id].type.rank() - 1) > 1;
}

/// Whether a vector times this right operand would walk down columns that all fall in the same few cache
/// sets, often enough to repay a transpose.
bool has_clashing_rows(const Graph& graph, NodeId id, std::int64_t steps) {
  constexpr std::int64_t least_steps = 64;
  constexpr std::int64_t least_bytes = 1 << 20;
  const TensorType& type = graph[id].type;
  return steps >= least_steps && type.bytes() >= least_bytes && !is_transposed(graph, id) &&
         type.size() <= graph[viewed_node(graph, id)].type.size() &&
         type.shape.back() * itemsize(type.dtype) % 1024 == 0;
}

/// Whether a product of these few rows could read this right operand in place, if only its rows did not crowd
/// a few sets of the cache.
bool wants_padding(const Graph& graph, NodeId id, std::int64_t rows) {
  constexpr std::int64_t most_rows = 48;
  constexpr std::int64_t least_bytes = 64 << 10;
  constexpr std::int64_t most_bytes = 4 << 20;
  const TensorType& type = graph[id].type;
  const std::int64_t pitch = type.shape.back() * itemsize(type.dtype);
  return rows <= most_rows && pitch >= 1024 && pitch % 512 == 0 && type.bytes() >= least_bytes &&
         type.bytes() <= most_bytes && type.size() <= graph[viewed_node(graph, id)].type.size();
}

/// A row-major copy of a matrix. If `padded`, a cache line lies between its rows.
NodeId laid_out(GraphBuilder& graph, NodeId matrix, bool padded) {
  const TensorType type = graph.type_of(matrix);
  const std::int64_t width = type.shape.back() + (padded ? 64 / itemsize(type.dtype) : 0);
  const NodeId wider = graph.padded(matrix, {.axis = type.rank() - 1}, width);
  const NodeId copy = graph.add({Elementwise{&copy_function}, graph.type_of(wider), {wider}});
  return graph.view(copy, type.shape, IndexMap::identity(type.rank()));
}

}  // namespace

std::vector<OpenLoop::Timing> OpenLoop::timings(const std::function<bool(NodeId)>& seeded) const {
  std::vector<Timing> timings;
  for (const Node& node : step_.nodes) {
    Timing timing = Timing::fixed;
    for (const NodeId input : node.inputs) timing = std::max(timing, timings[input]);
    if (const auto* parameter = node.as<Parameter>()) {
      const Operand& operand = operands_[parameter->position];
      timing = operand.kind == Kind::sequence ? Timing::ahead : Timing::in_turn;
      if (operand.kind == Kind::constant && !seeded(operand.outer)) timing = Timing::fixed;
    } else if (node.is<Iota, Check, Procedure>() || (timing == Timing::ahead && !takes_step_axis(node))) {
      timing = Timing::in_turn;
    }
    timings.push_back(timing);
  }
  return timings;
}

void OpenLoop::compute_outside(std::vector<NodeId> wanted, const std::vector<Timing>& timings,
                               std::map<NodeId, NodeId>& outside) const {
  std::set<NodeId> missing;
  while (!wanted.empty()) {
    const NodeId id = wanted.back();
    wanted.pop_back();
    if (!outside.contains(id) && missing.insert(id).second)
      wanted.insert(wanted.end(), step_[id].inputs.begin(), step_[id].inputs.end());
  }
  for (const NodeId id : missing) {
    Node node = step_[id];
    if (const auto* parameter = node.as<Parameter>()) {
      outside[id] = operands_[parameter->position].outer;
      continue;
    }
    const bool varies = timings[id] != Timing::fixed;
    for (NodeId& input : node.inputs) {
      const bool is_shared = varies && timings[input] == Timing::fixed;
      Shape shape = step_[input].type.shape;
      shape.insert(shape.begin(), counted_->length);
      input = is_shared ? outer_->broadcast(outside[input], shape) : outside[input];
    }
    if (varies) node.type.shape.insert(node.type.shape.begin(), counted_->length);
    const auto* view = node.as<View>();
    outside[id] = view == nullptr ? outer_->add(std::move(node))
                                  : outer_->view(node.inputs[0], node.type.shape,
                                                 varies ? with_step_axis(view->map) : view->map);
  }
}

void OpenLoop::hoist_products(const std::function<bool(NodeId)>& seeded) {
  if (!counted_ || counted_->length < least_repaying_steps) return;
  const std::vector<Timing> timing = timings(seeded);
  // Without a carry, a loop is there to save memory.
  const bool is_recurrence = std::ranges::count(operands_, Kind::carry, &Operand::kind) > 0;
  std::map<NodeId, NodeId> outside;
  const auto computed = [&](NodeId id) {
    compute_outside({id}, timing, outside);
    return outside[id];
  };
  std::map<NodeId, Operand> replaced;
  for (NodeId id = 0; id < step_.size(); ++id) {
    const Node& node = step_[id];
    if (!node.is<Contract>() || timing[id] == Timing::fixed) continue;
    const std::size_t side = timing[node.inputs[1]] == Timing::fixed ? 1 : 0;
    const NodeId fixed = node.inputs[side];
    if (timing[fixed] != Timing::fixed || step_[fixed].type.size() < least_streamed_elements) continue;
    const NodeId source = viewed_node(step_, fixed);
    // The product converts such an operand as it reads it.
    const auto* elementwise = step_[source].as<Elementwise>();
    const bool is_cast = elementwise != nullptr && elementwise->function->role == ScalarFunction::Role::cast;
    const std::int64_t rows = node.type.shape[node.type.rank() - 2];
    if (is_recurrence && timing[id] == Timing::ahead &&
        repays_stacking(step_, node, fixed, node.type, step_[node.inputs[1 - side]].type, counted_->length)) {
      replaced[id] = {Kind::sequence, computed(id)};
    } else if (side == 1 && !is_cast && counted_->length >= least_transposing_steps &&
               rows >= least_packing_rows &&
               (is_transposed(outer_->graph(), computed(fixed)) ||
                wants_padding(outer_->graph(), outside[fixed], rows))) {
      const bool padded = wants_padding(outer_->graph(), outside[fixed], rows);
      replaced[fixed] = {Kind::constant, laid_out(*outer_, outside[fixed], padded)};
    } else if (side == 1 && !is_cast && rows < least_routine_rows &&
               has_clashing_rows(outer_->graph(), computed(fixed), counted_->length)) {
      const int columns = node.type.rank() - 1;
      const NodeId turned = outer_->swapped(outside[fixed], columns - 1, columns);
      const NodeId copy = outer_->add({Elementwise{&copy_function}, outer_->type_of(turned), {turned}});
      replaced[fixed] = {Kind::constant, outer_->swapped(copy, columns - 1, columns)};
    } else if (step_[source].is<Concat>() || (elementwise != nullptr && !is_cast)) {
      // The product would need it in memory at each step.
      replaced.try_emplace(source, Operand{Kind::constant, computed(source)});
    }
  }
  for (const auto& [id, operand] : replaced) {
    step_.nodes[id] = {Parameter{static_cast<int>(operands_.size())}, step_[id].type};
    operands_.push_back(operand);
  }
}

std::vector<NodeId> OpenLoop::close_before_products(const std::function<bool(NodeId)>& seeded) {
  if (!counted_ || counted_->length < least_repaying_steps ||
      std::ranges::count(operands_, Kind::carry, &Operand::kind) == 0)
    return close();
  const std::vector<Timing> timing = timings(seeded);
  const auto varying_input = [&](const Node& node) -> std::optional<std::size_t> {
    const auto varies = [&](NodeId input) { return timing[input] != Timing::fixed; };
    if (!takes_step_axis(node) || std::ranges::count_if(node.inputs, varies) != 1) return std::nullopt;
    return std::ranges::find_if(node.inputs, varies) - node.inputs.begin();
  };
  std::vector<int> uses(step_.size());
  for (const Operand& operand : operands_) uses[operand.next] += operand.kind == Kind::carry ? 1 : 0;
  for (const auto& [stacked, source] : outcomes_) {
    if (stacked) ++uses[source];
  }
  for (NodeId id = step_.size() - 1; id >= 0; --id) {
    for (const NodeId input : step_[id].inputs) uses[input] += uses[id] > 0 ? 1 : 0;
  }
  // By the position of a stack: the node that it held, which a product and no more than a chain lead to.
  std::map<std::size_t, NodeId> delayed;
  for (std::size_t i = 0; i < outcomes_.size(); ++i) {
    if (!outcomes_[i].stacked) continue;
    for (NodeId id = outcomes_[i].source; uses[id] == 1;) {
      const Node& node = step_[id];
      const std::optional<std::size_t> side = varying_input(node);
      if (!side) break;
      id = node.inputs[*side];
      if (!node.is<Contract>()) continue;
      const NodeId fixed = node.inputs[1 - *side];
      const TensorType& held = step_[outcomes_[i].source].type;
      if (node.type.size() <= held.size() &&
          repays_stacking(step_, node, fixed, step_[id].type, held, counted_->length))
        delayed[i] = std::exchange(outcomes_[i].source, id);
      break;
    }
  }
  std::vector<NodeId> results = close();
  std::map<NodeId, NodeId> outside;
  for (const auto& [i, id] : delayed) {
    outside[outcomes_[i].source] = results[i];
    compute_outside({id}, timing, outside);
    results[i] = outside[id];
  }
  return results;
}

}  // namespace jacana::passes
