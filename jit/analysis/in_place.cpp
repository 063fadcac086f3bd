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

std::unordered_map<NodeId, std::vector<NodeId>> updates_in_place(const Graph& graph, int carries) {
  std::unordered_map<NodeId, std::vector<NodeId>> updates;
  if (std::ranges::none_of(graph.nodes, &Node::is<Scatter>)) return updates;
  const std::vector<std::vector<NodeId>> readers = readers_of(graph);
  const auto base_of = [&](NodeId scatter) { return aliased_node(graph, graph[scatter].inputs[0]); };
  const auto is_last_reader = [&](NodeId id) {
    if (!graph[id].is<Scatter>() || readers[id].empty()) return false;
    const std::vector<NodeId>& all = readers[base_of(id)];
    return !all.empty() && all[0] == id && (all.size() == 1 || all[1] != id);
  };
  const auto accept = [&](NodeId id) {
    updates[id].assign(readers[base_of(id)].begin() + 1, readers[base_of(id)].end());
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (is_last_reader(id) && graph[base_of(id)].is<Scatter, Result>()) accept(id);
  }
  for (int carry = 0; carry < carries; ++carry) {
    NodeId first = aliased_node(graph, graph.outputs[carry]);
    while (updates.contains(first)) first = base_of(first);
    const Parameter* parameter = is_last_reader(first) ? graph[base_of(first)].as<Parameter>() : nullptr;
    if (parameter != nullptr && parameter->position == carry) accept(first);
  }
  return updates;
}

}  // namespace jacana::passes
