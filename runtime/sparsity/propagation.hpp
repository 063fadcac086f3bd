#pragma once

#include "jit/lazy/value.hpp"
#include "runtime/sparsity/index_sets.hpp"

namespace jacana::sparse {

/// What is known of a tensor in a linear map before the map runs.
struct Fact {
  /// For each element, the columns that reach it. Null if none reaches any.
  std::shared_ptr<const SetIds> sets;
  /// Its value, or null. Of a float, only which elements are zero is to be trusted.
  ir::Value known;
  /// It depends on what a trace stands in for.
  bool traced = false;

  SetId operator[](std::int64_t element) const { return sets ? (*sets)[element] : 0; }
};
using Facts = std::vector<Fact>;

inline Fact fact_of(SetIds sets) { return {std::make_shared<const SetIds>(std::move(sets))}; }

/// Runs a graph on what is known of its parameters, and gives what is known of its outputs. From a node and
/// its inputs, `rule` gives a list: one item for each result of a procedure, and one for any other node.
template <class Known, class Rule>
std::vector<Known> interpret(const ir::Graph& graph, const std::vector<Known>& parameters, const Rule& rule) {
  std::vector<int> uses(graph.size());
  for (const ir::Node& node : graph.nodes) {
    for (const ir::NodeId input : node.inputs) ++uses[input];
  }
  for (const ir::NodeId output : graph.outputs) ++uses[output];

  std::vector<std::vector<Known>> found(graph.size());
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    const ir::Node& node = graph[id];
    const auto* result = node.as<ir::Result>();
    std::vector<Known> inputs;
    for (const ir::NodeId input : node.inputs) {
      inputs.push_back(found[input][result ? result->position : 0]);
      if (--uses[input] == 0) found[input].clear();
    }
    const auto* parameter = node.as<ir::Parameter>();
    found[id] = parameter ? std::vector<Known>{parameters[parameter->position]} : rule(node, inputs);
  }
  std::vector<Known> outputs;
  for (const ir::NodeId output : graph.outputs) outputs.push_back(found[output][0]);
  return outputs;
}

/// What is known of the outputs of a linear map's graph, given its parameters. Throws `ValueError`, naming
/// `operation`, if columns pass through a gather or a scatter whose positions are traced.
Facts propagate(std::string_view operation, const ir::Graph& graph, const Facts& parameters, IndexSets& sets);

/// For a node of `graph` that is no procedure, and that some column reaches.
Fact reach_through(const ir::Graph& graph, const ir::Node& node, const Facts& inputs, IndexSets& sets);

/// The same for the results of a routine.
Facts reach_through(const ir::Routine& routine, const std::vector<ir::TensorType>& results,
                    const Facts& inputs, IndexSets& sets);

}  // namespace jacana::sparse
