#include "jit/structure/elementwise_loops.hpp"

#include <algorithm>
#include <unordered_map>

#include "jit/analysis/layout.hpp"
#include "jit/analysis/traits.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

/// Far below what would split a kernel, and so store values for all steps.
constexpr std::int64_t most_body_cost = 2000;

const Loop* loop_of(const Node& node) {
  const auto* procedure = node.as<Procedure>();
  return procedure == nullptr ? nullptr : std::get_if<Loop>(&procedure->kind);
}

/// Which nodes of the body differ between steps.
std::vector<bool> varying_nodes(const Loop& loop) {
  std::vector<bool> varying;
  for (const Node& node : loop.body->nodes) {
    const auto* parameter = node.as<Parameter>();
    varying.push_back(parameter != nullptr
                          ? parameter->position < loop.sequences
                          : std::ranges::any_of(node.inputs, [&](NodeId input) { return varying[input]; }));
  }
  return varying;
}

NodeId append(Graph& graph, Node node) {
  graph.nodes.push_back(std::move(node));
  return graph.size() - 1;
}

/// Returns the results.
std::vector<NodeId> append_all_steps(Graph& graph, const Loop& loop, const std::vector<NodeId>& operands) {
  const std::vector<bool> varying = varying_nodes(loop);
  std::vector<NodeId> renamed;
  const auto for_all_steps = [&](NodeId id) {
    if (varying[id]) return renamed[id];
    TensorType type = graph[renamed[id]].type;
    IndexMap map = IndexMap::broadcast(type.shape, type.rank() + 1);
    type.shape.insert(type.shape.begin(), loop.length);
    return append(graph, {View{std::move(map)}, std::move(type), {renamed[id]}});
  };
  for (Node node : loop.body->nodes) {
    if (const auto* parameter = node.as<Parameter>()) {
      renamed.push_back(operands[parameter->position]);
      continue;
    }
    const bool varies = varying[renamed.size()];
    for (NodeId& input : node.inputs) input = varies ? for_all_steps(input) : renamed[input];
    if (varies) node.type.shape.insert(node.type.shape.begin(), loop.length);
    if (auto* view = std::get_if<View>(&node.operation); view != nullptr && varies) {
      IndexMap wider(view->map.axes() + 1, view->map.variables() + 1);
      wider.coefficient(0, 0) = 1;
      for (int axis = 0; axis < view->map.axes(); ++axis) {
        wider.constant(axis + 1) = view->map.constant(axis);
        for (int variable = 0; variable < view->map.variables(); ++variable)
          wider.coefficient(axis + 1, variable + 1) = view->map.coefficient(axis, variable);
      }
      view->map = std::move(wider);
    }
    renamed.push_back(append(graph, std::move(node)));
  }
  std::vector<NodeId> results;
  for (const NodeId output : loop.body->outputs) results.push_back(for_all_steps(output));
  return results;
}

bool is_elementwise_loop(const Node& node) {
  const Loop* loop = loop_of(node);
  if (loop == nullptr || loop->carries > 0 || loop->length == 0) return false;
  const Graph& body = *loop->body;
  const std::vector<bool> varying = varying_nodes(*loop);
  const auto is_computed = [&](NodeId id) {
    while (body[id].is<View, Reshape>()) id = body[id].inputs[0];
    return varying[id] && !body[id].is<Parameter>();
  };
  std::int64_t cost = 0;
  for (NodeId id = 0; id < body.size(); ++id) {
    const Node& step = body[id];
    if (!step.is<Parameter, Constant, Argument, Iota, Elementwise, View, Reshape>()) return false;
    // What is read at other indices than its own may be stored.
    if (step.is<View, Reshape>() && is_computed(id)) return false;
    if (step.is<Elementwise>()) cost += own_cost(body, step);
  }
  return cost <= most_body_cost;
}

}  // namespace

std::optional<Graph> batch_loops(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, is_elementwise_loop)) return std::nullopt;
  Graph result{.parameter_count = graph.parameter_count};
  std::vector<NodeId> renamed(graph.size());
  std::unordered_map<NodeId, std::vector<NodeId>> results_of_loop;
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node node = graph[id];
    if (node.is<Result>() && results_of_loop.contains(node.inputs[0])) {
      renamed[id] = results_of_loop[node.inputs[0]][node.as<Result>()->position];
      continue;
    }
    for (NodeId& input : node.inputs) input = renamed[input];
    if (is_elementwise_loop(node)) {
      results_of_loop[id] = append_all_steps(result, *loop_of(node), node.inputs);
    } else {
      renamed[id] = append(result, std::move(node));
    }
  }
  for (const NodeId output : graph.outputs) result.outputs.push_back(renamed[output]);
  return result;
}

}  // namespace jacana::passes
