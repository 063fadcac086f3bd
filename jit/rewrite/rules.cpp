#include "jit/rewrite/rules.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "jit/analysis/layout.hpp"
#include "jit/kernel/element.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

/// Returns a node of the same type and with the same elements, bit for bit, or nothing. It may add nodes.
using Rule = std::optional<NodeId> (*)(GraphBuilder& graph, const Node& node);

bool is_empty(const GraphBuilder& graph, NodeId id) { return graph[id].type.size() == 0; }

/// An empty tensor depends on nothing, and so does what is padded or gathered from one.
std::optional<NodeId> fold_empty(GraphBuilder& graph, const Node& node) {
  const bool from_empty = node.is<Pad, Gather>() && is_empty(graph, node.inputs[0]);
  if (node.type.size() > 0 && !from_empty) return std::nullopt;
  return graph.filled(Constant{}, node.type);
}

std::optional<NodeId> compose_views(GraphBuilder& graph, const Node& node) {
  if (const auto* view = node.as<View>()) return graph.view(node.inputs[0], node.type.shape, view->map);
  if (node.is<Reshape>()) return graph.reshape(node.inputs[0], node.type.shape);
  return std::nullopt;
}

std::optional<NodeId> drop_empty_pieces(GraphBuilder& graph, const Node& node) {
  if (!node.is<Concat>()) return std::nullopt;
  Node kept = node;
  std::erase_if(kept.inputs, [&](NodeId piece) { return is_empty(graph, piece); });
  return kept.inputs.size() == 1 ? kept.inputs[0] : graph.add(std::move(kept));
}

/// Padding by nothing, a scatter of no updates, and a running result over one element change nothing.
std::optional<NodeId> drop_identity(GraphBuilder& graph, const Node& node) {
  const auto* cumulative = node.as<Cumulative>();
  const bool identity = (node.is<Pad>() && graph[node.inputs[0]].type == node.type) ||
                        (node.is<Scatter>() && is_empty(graph, node.inputs[2])) ||
                        (cumulative != nullptr && node.type.shape[cumulative->axis] == 1);
  return identity ? std::optional(node.inputs[0]) : std::nullopt;
}

/// A short running result is a reduction of each prefix, which fuses. The kernel builder shares their terms.
std::optional<NodeId> unroll_cumulative(GraphBuilder& graph, const Node& node) {
  constexpr std::int64_t longest = 8;
  const auto* op = node.as<Cumulative>();
  if (op == nullptr || node.type.shape[op->axis] > longest || is_complex(node.type.dtype) ||
      std::ranges::count(loop_axes(node.type.shape), op->axis) > 0)
    return std::nullopt;
  Shape prefix = node.type.shape;
  TensorType piece = node.type;
  piece.shape[op->axis] = 1;
  std::vector<NodeId> pieces;
  for (prefix[op->axis] = 1; prefix[op->axis] <= node.type.shape[op->axis]; ++prefix[op->axis]) {
    const NodeId terms = graph.view(node.inputs[0], prefix, IndexMap::identity(node.type.rank()));
    pieces.push_back(pieces.empty() ? terms : graph.add({Reduce{op->reducer, {op->axis}}, piece, {terms}}));
  }
  return graph.add({Concat{op->axis}, node.type, std::move(pieces)});
}

/// Arguments: the first element, a position as for `Gather`, the extent, and the step between elements.
Element counted_element(std::span<const Element> x, DType result) {
  const Scalar position = x[1].real;
  const Scalar extent = x[2].real;
  const Scalar clamped = min(max(select(position < 0, position + extent, position), 0), extent - 1);
  return {result, x[0].real + convert(clamped * x[3].real, x[0].real.type)};
}
constexpr ScalarFunction counted{"counted", 6, counted_element};

/// What is gathered from 0, 1, 2, ... can be computed, so that the whole count is never stored.
std::optional<NodeId> gather_from_iota(GraphBuilder& graph, const Node& node) {
  const auto* gather = node.as<Gather>();
  if (gather == nullptr) return std::nullopt;
  const Node source = graph[node.inputs[0]];
  const NodeId iota = source.is<View>() ? source.inputs[0] : node.inputs[0];
  if (!graph[iota].is<Iota>()) return std::nullopt;
  IndexMap map = source.is<View>() ? source.as<View>()->map : IndexMap::identity(1);
  const std::int64_t step = std::exchange(map.coefficient(0, gather->axis), 0);
  const auto number = [&](std::int64_t value) {
    return graph.filled(Argument{value}, {int64, node.type.shape});
  };
  const NodeId first = graph.view(iota, node.type.shape, std::move(map));
  return graph.add({Elementwise{&counted},
                    node.type,
                    {first, node.inputs[1], number(source.type.shape[gather->axis]), number(step)}});
}

/// A lookup in a table that is cast as it is read, as under autocast, casts only what it finds.
std::optional<NodeId> gather_before_cast(GraphBuilder& graph, const Node& node) {
  if (!node.is<Gather>()) return std::nullopt;
  const Node source = graph[node.inputs[0]];
  const auto* cast = source.as<Elementwise>();
  if (cast == nullptr || cast->function->role != ScalarFunction::Role::cast ||
      4 * node.type.size() > source.type.size())
    return std::nullopt;
  const NodeId table = source.inputs[0];
  if (!graph[table].is<Parameter>()) return std::nullopt;
  const NodeId found =
      graph.add({node.operation, {graph[table].type.dtype, node.type.shape}, {table, node.inputs[1]}});
  return graph.add({source.operation, node.type, {found}});
}

/// In the order in which they are tried.
constexpr std::array rules = {fold_empty,        compose_views,    drop_empty_pieces, drop_identity,
                              unroll_cumulative, gather_from_iota, gather_before_cast};

}  // namespace

std::optional<NodeId> apply_rules(GraphBuilder& graph, const Node& node) {
  for (const Rule rule : rules) {
    if (const std::optional<NodeId> replacement = rule(graph, node)) return replacement;
  }
  return std::nullopt;
}

}  // namespace jacana::passes
