#pragma once

#include "jit/graph/graph_builder.hpp"

namespace jacana::passes {

/// Whether it is a square product of derivatives.
bool may_be_gramian(const ir::Node& node);

/// For each node, whether it may be a Gramian whose Jacobian the graph has another use for.
std::vector<bool> formed_jacobians(const ir::Graph& graph);

struct GramianTerm {
  ir::NodeId node = 0;
  /// Computing it takes so much memory that other such terms should wait.
  bool is_large = false;
};
using GramianTerms = std::vector<GramianTerm>;

/// If a node is J J^T for a derivative J, terms that add up to it, which take the cheapest way for each block
/// of J's columns. Where the rows are outer products, that is (X X^T) o (D D^T), and J is never formed.
/// Otherwise none.
GramianTerms gramian_terms(GraphBuilder& graph, const ir::Node& node, bool is_formed);

/// Adds the terms to a total, if there is one, in their order.
ir::NodeId sum_of(GraphBuilder& graph, std::optional<ir::NodeId> total, const GramianTerms& terms);

}  // namespace jacana::passes
