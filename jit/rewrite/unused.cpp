#include "jit/rewrite/unused.hpp"

#include <algorithm>
#include <list>
#include <map>

#include "jit/graph/effects.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

/// For each flag that is set, how many before it are.
std::vector<int> ranks_of(const std::vector<bool>& flags) {
  std::vector<int> ranks;
  int count = 0;
  for (const bool flag : flags) ranks.push_back(flag ? count++ : -1);
  return ranks;
}

template <class T>
std::vector<T> flagged(const std::vector<T>& list, const std::vector<bool>& flags) {
  std::vector<T> kept;
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (flags[i]) kept.push_back(list[i]);
  }
  return kept;
}

/// What is needed of a graph. It only grows, so each node of each body is visited once.
class Liveness {
 public:
  explicit Liveness(const Graph& graph) : graph_(graph), live_(graph.size()) {}

  /// Returns the positions of the parameters that these nodes are the first to need.
  std::vector<int> need(std::vector<NodeId> pending) {
    std::vector<int> parameters;
    while (!pending.empty()) {
      const NodeId id = pending.back();
      pending.pop_back();
      if (live_[id]) continue;
      live_[id] = true;
      const Node& node = graph_[id];
      if (const auto* parameter = node.as<Parameter>()) parameters.push_back(parameter->position);
      if (node.is<Result>() && can_shrink(node.inputs[0])) {
        need_result(node.inputs[0], node.as<Result>()->position, pending);
      } else {
        pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
      }
    }
    return parameters;
  }

  /// The needed nodes, with these outputs and only the `kept` parameters.
  Graph extracted(const std::vector<bool>& kept, std::vector<NodeId> outputs) const {
    const std::vector<int> positions = ranks_of(kept);
    Graph result{.parameter_count = static_cast<int>(std::ranges::count(kept, true))};
    std::vector<NodeId> renamed(graph_.size());
    std::map<NodeId, std::vector<int>> result_positions;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const auto* parameter = graph_[id].as<Parameter>();
      if (parameter != nullptr ? !kept[parameter->position] : !live_[id]) continue;
      Node node = graph_[id];
      if (parameter != nullptr) node.operation = Parameter{positions[parameter->position]};
      if (const auto entry = inner_.find(id); entry != inner_.end()) {
        shrink(node, entry->second);
        result_positions[id] = ranks_of(entry->second.results);
      }
      if (node.is<Result>() && inner_.contains(node.inputs[0]))
        node.operation = Result{result_positions[node.inputs[0]][node.as<Result>()->position]};
      for (NodeId& input : node.inputs) input = renamed[input];
      renamed[id] = result.size();
      result.nodes.push_back(std::move(node));
    }
    for (NodeId& output : outputs) output = renamed[output];
    result.outputs = std::move(outputs);
    return result;
  }

 private:
  /// What is needed of a loop or a branch.
  struct Inner {
    std::list<Liveness> bodies;
    std::vector<bool> results;
    std::vector<bool> parameters;
  };

  bool can_shrink(NodeId id) const {
    if (inner_.contains(id)) return true;
    return !live_[id] && !std::holds_alternative<Call>(graph_[id].as<Procedure>()->kind) &&
           !has_effect(graph_[id]);
  }

  /// Adds to `pending` the operands that a result needs.
  void need_result(NodeId id, int position, std::vector<NodeId>& pending) {
    const Node& node = graph_[id];
    const Procedure& procedure = *node.as<Procedure>();
    const auto* loop = std::get_if<Loop>(&procedure.kind);
    const bool is_while = std::holds_alternative<While>(procedure.kind);
    const int selectors = std::holds_alternative<Branch>(procedure.kind) ? 1 : 0;
    const int carries = loop != nullptr ? loop->carries
                        : is_while      ? static_cast<int>(procedure.results.size())
                                        : 0;
    Inner& inner = inner_[id];
    std::vector<int> results = {position};
    const auto need_parameters = [&](const std::vector<int>& parameters) {
      for (const int parameter : parameters) {
        inner.parameters[parameter] = true;
        pending.push_back(node.inputs[parameter + selectors]);
        if (parameter < carries) results.push_back(parameter);
      }
    };
    if (!live_[id]) {
      live_[id] = true;
      for (const Graph* body : bodies_of(procedure)) inner.bodies.emplace_back(*body);
      inner.results.resize(procedure.results.size());
      inner.parameters.resize(node.inputs.size() - selectors);
      if (selectors > 0) pending.push_back(node.inputs[0]);
      if (is_while) need_parameters(inner.bodies.front().need(inner.bodies.front().graph_.outputs));
    }
    while (!results.empty()) {
      const int result = results.back();
      results.pop_back();
      if (inner.results[result]) continue;
      inner.results[result] = true;
      if (result < carries) need_parameters({result});
      if (selectors > 0)
        need_parameters(inner.bodies.front().need({inner.bodies.front().graph_.outputs[result]}));
      need_parameters(inner.bodies.back().need({inner.bodies.back().graph_.outputs[result]}));
    }
  }

  static void shrink(Node& node, const Inner& inner) {
    const auto shrunk = [&](const Liveness& body, bool gives_results = true) {
      const std::vector<NodeId>& outputs = body.graph_.outputs;
      return std::make_shared<const Graph>(
          body.extracted(inner.parameters, gives_results ? flagged(outputs, inner.results) : outputs));
    };
    const auto kept_between = [&](int begin, int end) {
      return static_cast<int>(
          std::count(inner.parameters.begin() + begin, inner.parameters.begin() + end, true));
    };
    std::vector<bool> inputs = inner.parameters;
    auto& procedure = std::get<Procedure>(node.operation);
    std::visit(
        Overloaded{
            [&](Loop& loop) {
              loop = {shrunk(inner.bodies.front()), kept_between(0, loop.carries),
                      kept_between(loop.carries, loop.carries + loop.sequences), loop.length, loop.reverse};
            },
            [&](While& loop) { loop = {shrunk(inner.bodies.front(), false), shrunk(inner.bodies.back())}; },
            [&](Branch& branch) {
              branch = {shrunk(inner.bodies.front()), shrunk(inner.bodies.back())};
              inputs.insert(inputs.begin(), true);
            },
            [](Call& /*call*/) {},
        },
        procedure.kind);
    procedure.results = flagged(procedure.results, inner.results);
    node.inputs = flagged(node.inputs, inputs);
  }

  const Graph& graph_;
  std::vector<bool> live_;
  std::map<NodeId, Inner> inner_;
};

}  // namespace

Graph without_unused(const Graph& graph) {
  std::vector<NodeId> roots = graph.outputs;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (has_effect(graph[id])) roots.push_back(id);
  }
  Liveness liveness(graph);
  liveness.need(std::move(roots));
  return liveness.extracted(std::vector<bool>(graph.parameter_count, true), graph.outputs);
}

}  // namespace jacana::passes
