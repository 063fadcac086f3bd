#include "jit/analysis/in_place.hpp"

#include <algorithm>

#include "jit/graph/effects.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

NodeId aliased_node(const Graph& graph, NodeId id) {
  while (is_alias(graph, graph[id])) id = graph[id].inputs[0];
  return id;
}

/// The tensor of which this node is a slightly changed copy, or -1.
NodeId updated_node(const Graph& graph, const Node& node) {
  if (node.is<Scatter>()) return node.inputs[0];
  if (!node.is<Result>()) return -1;
  const Node& call = graph[node.inputs[0]];
  const int position = node.as<Result>()->position;
  const auto& kind = call.as<Procedure>()->kind;
  const auto* loop = std::get_if<Loop>(&kind);
  if (loop != nullptr ? position >= loop->carries : !std::holds_alternative<While>(kind)) return -1;
  const Graph& body = *bodies_of(*call.as<Procedure>()).back();
  NodeId first = aliased_node(body, body.outputs[position]);
  for (NodeId base = 0; (base = updated_node(body, body[first])) >= 0;) first = aliased_node(body, base);
  const auto* parameter = body[first].as<Parameter>();
  return parameter != nullptr && parameter->position == position ? call.inputs[position] : -1;
}

/// For each node that is no view, the live nodes that read it, latest first. The caller is one past the last.
std::vector<std::vector<NodeId>> readers_of(const Graph& graph) {
  std::vector<std::vector<NodeId>> readers(graph.size());
  for (const NodeId output : graph.outputs) readers[viewed_node(graph, output)].push_back(graph.size());
  for (const IndexCheck& check : graph.index_checks)
    readers[viewed_node(graph, check.node)].push_back(graph.size());
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (readers[id].empty() && !has_effect(graph[id])) continue;
    for (const NodeId input : graph[id].inputs) readers[viewed_node(graph, input)].push_back(id);
  }
  return readers;
}

}  // namespace

bool is_alias(const Graph& graph, const Node& node) {
  if (node.is<Reshape>()) return true;
  if (!node.is<View>()) return false;
  const TensorType& input = graph[node.inputs[0]].type;
  return node.type.size() == input.size() &&
         is_contiguous(node.as<View>()->map, node.type.shape, input.shape);
}

NodeId viewed_node(const Graph& graph, NodeId id) {
  while (graph[id].is<View, Reshape>()) id = graph[id].inputs[0];
  return id;
}

std::unordered_map<NodeId, Update> updates_in_place(const Graph& graph, int carries) {
  std::unordered_map<NodeId, Update> updates;
  if (std::ranges::none_of(graph.nodes, &Node::is<Scatter, Result>)) return updates;
  const std::vector<std::vector<NodeId>> readers = readers_of(graph);
  const auto as_update = [&](NodeId id) -> std::optional<Update> {
    const NodeId base = readers[id].empty() ? -1 : updated_node(graph, graph[id]);
    if (base < 0) return std::nullopt;
    const NodeId writer = graph[id].is<Result>() ? graph[id].inputs[0] : id;
    const std::vector<NodeId>& all = readers[aliased_node(graph, base)];
    if (all.empty() || all[0] != writer || (all.size() > 1 && all[1] == writer)) return std::nullopt;
    return Update{base, {all.begin() + 1, all.end()}};
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    std::optional<Update> update = as_update(id);
    if (update && graph[aliased_node(graph, update->base)].is<Scatter, Result>())
      updates[id] = std::move(*update);
  }
  for (int carry = 0; carry < carries; ++carry) {
    NodeId first = aliased_node(graph, graph.outputs[carry]);
    while (updates.contains(first)) first = aliased_node(graph, updates[first].base);
    std::optional<Update> update = as_update(first);
    const Parameter* parameter = update ? graph[aliased_node(graph, update->base)].as<Parameter>() : nullptr;
    if (parameter != nullptr && parameter->position == carry) updates[first] = std::move(*update);
  }
  return updates;
}

}  // namespace jacana::passes
