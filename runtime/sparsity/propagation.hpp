#pragma once

#include "runtime/sparsity/node_rules.hpp"

namespace jacana::sparse {

/// What is known of the outputs of a linear map's graph, given its parameters. Throws `ValueError`, naming
/// `operation`, if columns pass through a gather or a scatter whose positions are traced.
Facts propagate(std::string_view operation, const ir::Graph& graph, const Facts& parameters, IndexSets& sets);

}  // namespace jacana::sparse
