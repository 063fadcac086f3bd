#include "jit/rewrite/late_updates.hpp"

#include <algorithm>
#include <numeric>

#include "jit/graph/effects.hpp"

namespace jacana::passes {

using namespace ir;

void delay_updates(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, &Node::is<Scatter>)) return;
  // Odd for an update, and even for what runs between updates.
  std::vector<int> stage(graph.size());
  int last_effect = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const bool is_effect = has_effect(node);
    stage[id] = is_effect ? last_effect : 0;
    for (const NodeId input : node.inputs) stage[id] = std::max(stage[id], stage[input]);
    stage[id] += stage[id] % 2;
    if (node.is<Scatter, Procedure>()) ++stage[id];
    if (is_effect) last_effect = stage[id];
  }
  std::vector<NodeId> order(graph.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](NodeId id) { return stage[id]; });

  std::vector<NodeId> renamed(order.size());
  std::vector<Node> nodes;
  nodes.reserve(order.size());
  for (const NodeId id : order) {
    renamed[id] = static_cast<NodeId>(nodes.size());
    nodes.push_back(std::move(graph.nodes[id]));
    for (NodeId& input : nodes.back().inputs) input = renamed[input];
  }
  graph.nodes = std::move(nodes);
  for (NodeId& output : graph.outputs) output = renamed[output];
  for (IndexCheck& check : graph.index_checks) check.node = renamed[check.node];
}

}  // namespace jacana::passes
