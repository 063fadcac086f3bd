#pragma once

#include "jit/structure/diagonal.hpp"

namespace jacana::passes {

/// Whether a node is J J^T for a derivative J, which is its first input.
bool is_gramian(const ir::Graph& graph, const ir::Node& node);

/// For each node, whether it is a Gramian whose Jacobian the graph has another use for.
std::vector<bool> formed_jacobians(const ir::Graph& graph);

struct GramianTerm {
  ir::NodeId node = 0;
  /// Computing it takes so much memory that other such terms should wait.
  bool is_large = false;
};
using GramianTerms = std::vector<GramianTerm>;

/// Terms that add up to J J^T, which take the cheapest way for each block of J's columns. Where the rows are
/// outer products, that is (X X^T) o (D D^T), and J is never formed.
GramianTerms gramian_terms(GraphBuilder& graph, ir::NodeId jacobian, bool is_formed);

/// If J has a diagonal, as that of a last layer does for its outputs, then so has J J^T.
std::optional<Diagonal> diagonal_gramian(GraphBuilder& graph, const Diagonal& jacobian);

/// Adds the terms to a total, if there is one, in their order.
ir::NodeId sum_of(GraphBuilder& graph, std::optional<ir::NodeId> total, const GramianTerms& terms);

}  // namespace jacana::passes
