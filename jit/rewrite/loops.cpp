#include "jit/rewrite/loops.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "jit/graph/effects.hpp"
#include "jit/rewrite/open_loop.hpp"
#include "jit/rewrite/unused.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

bool is_pure_loop(const Node& node) {
  const auto* procedure = node.as<Procedure>();
  return procedure != nullptr &&
         (std::holds_alternative<Loop>(procedure->kind) || std::holds_alternative<While>(procedure->kind)) &&
         !has_effect(node);
}

/// Loops to merge, in the order of their nodes, by each of their members.
using Siblings = std::map<NodeId, std::shared_ptr<std::vector<NodeId>>>;

/// Siblings have equally many loops on their longest paths from the parameters. So none depends on another,
/// and merging them makes no cycle.
Siblings find_siblings(GraphBuilder& graph) {
  constexpr std::size_t most_siblings = 6;
  Siblings siblings;
  std::map<std::pair<int, std::uint64_t>, NodeId> by_fingerprint;
  std::vector<int> depth(graph.graph().size());
  // Merging moves a loop's operands forward, which must not reorder effects.
  std::vector<bool> follows_effect(depth.size());
  for (NodeId id = 0; id < std::ssize(depth); ++id) {
    const Node& node = graph[id];
    follows_effect[id] = has_effect(node);
    for (const NodeId input : node.inputs) {
      depth[id] = std::max(depth[id], depth[input]);
      follows_effect[id] = follows_effect[id] || follows_effect[input];
    }
    if (!is_pure_loop(node)) continue;
    ++depth[id];
    auto& group = siblings[id];
    for (const std::uint64_t print :
         follows_effect[id] ? std::vector<std::uint64_t>{} : OpenLoop(graph, node).fingerprints()) {
      const NodeId first = by_fingerprint.try_emplace({depth[id], print}, id).first->second;
      if (!group && first != id && siblings[first]->size() < most_siblings) group = siblings[first];
    }
    if (!group) group = std::make_shared<std::vector<NodeId>>();
    group->push_back(id);
  }
  return siblings;
}

class LoopTrimmer {
 public:
  LoopTrimmer(const Graph& source, Siblings siblings)
      : source_(source), siblings_(std::move(siblings)), renamed_(source.size(), pending) {}

  Graph run() {
    for (NodeId id = 0; id < source_.size(); ++id) add_with_operands(id);
    Graph& graph = graph_.graph();
    for (const NodeId output : source_.outputs) graph.outputs.push_back(renamed_[output]);
    graph.parameter_count = source_.parameter_count;
    return std::move(graph);
  }

 private:
  static constexpr NodeId pending = -1;

  /// A loop also waits for the operands of its siblings, which may come after it.
  void add_with_operands(NodeId root) {
    for (std::vector<NodeId> path = {root}; !path.empty();) {
      const NodeId id = path.back();
      if (renamed_[id] != pending) {
        path.pop_back();
        continue;
      }
      const auto group = siblings_.find(id);
      for (const NodeId member : group != siblings_.end() ? *group->second : std::vector{id}) {
        for (const NodeId input : source_[member].inputs) {
          if (renamed_[input] == pending) path.push_back(input);
        }
      }
      if (path.back() != id) continue;
      if (group != siblings_.end()) {
        add_loops(*group->second);
      } else if (const Node& node = source_[id]; node.is<Result>() && results_.contains(node.inputs[0])) {
        renamed_[id] = results_[node.inputs[0]][node.as<Result>()->position];
      } else {
        renamed_[id] = graph_.add(with_new_inputs(id));
      }
    }
  }

  Node with_new_inputs(NodeId id) const {
    Node node = source_[id];
    for (NodeId& input : node.inputs) input = renamed_[input];
    return node;
  }

  void add_loops(const std::vector<NodeId>& group) {
    OpenLoop loop(graph_, with_new_inputs(group[0]));
    std::vector<NodeId> merged = {group[0]};
    for (const NodeId other : std::span(group).subspan(1)) {
      if (loop.absorb(OpenLoop(graph_, with_new_inputs(other)))) {
        merged.push_back(other);
      } else {
        add_loops({other});
      }
    }
    loop.reduce_carries();
    const auto seeded = [this](NodeId id) { return is_seeded(id); };
    loop.hoist(seeded);
    loop.hoist_products(seeded);
    const std::vector<NodeId> results = loop.close_before_products(seeded);
    auto next = results.begin();
    for (const NodeId member : merged) {
      const auto first = std::exchange(next, next + std::ssize(source_[member].as<Procedure>()->results));
      results_[member].assign(first, next);
      // Only its results refer to it.
      renamed_[member] = 0;
    }
  }

  /// Whether a node of the new graph comes from an `Iota` with nothing in between that must be stored.
  bool is_seeded(NodeId wanted) {
    for (auto id = static_cast<NodeId>(seeded_.size()); id <= wanted; ++id) {
      const Node& node = graph_[id];
      seeded_.push_back(node.is<Iota>() ||
                        (!node.is<Procedure>() && std::ranges::any_of(node.inputs, [&](NodeId input) -> bool {
                          return seeded_[input];
                        })));
    }
    return seeded_[wanted];
  }

  const Graph& source_;
  Siblings siblings_;
  GraphBuilder graph_;
  std::vector<NodeId> renamed_;
  /// For each loop of the source, what its results have become.
  std::map<NodeId, std::vector<NodeId>> results_;
  std::vector<bool> seeded_;
};

}  // namespace

std::optional<Graph> trim_loops(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, is_pure_loop)) return std::nullopt;
  // Siblings are found by their operands, so equal nodes must be one.
  GraphBuilder merged;
  merged.graph() = merged.rewritten(graph, [&](Node node) { return merged.add(std::move(node)); });
  return without_unused(LoopTrimmer(merged.graph(), find_siblings(merged)).run());
}

}  // namespace jacana::passes
