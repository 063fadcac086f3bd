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

/// For a node of `graph` that is no procedure, and that some column reaches.
Fact reach_through(const ir::Graph& graph, const ir::Node& node, const Facts& inputs, IndexSets& sets);

/// The same for the results of a routine.
Facts reach_through(const ir::Routine& routine, const std::vector<ir::TensorType>& results,
                    const Facts& inputs, IndexSets& sets);

}  // namespace jacana::sparse
