#pragma once

#include <span>

#include "jit/structure/diagonal.hpp"

/// Keeps diagonals diagonal.
///
/// A seed is a constant wherever two of its indices differ, and so is much of what is computed from it. Such
/// a node is rewritten to work on the diagonal alone, and to spread that out only at the end. So m per-sample
/// gradients cost one backward pass, and a product with a seed is no product.
namespace jacana::passes {

/// Whether a node compares integers for equality, as a seed and an identity matrix do.
bool may_be_seed(const ir::Graph& graph, const ir::Node& node);

/// Such a node as a diagonal, if it is one and has at least `shortest` elements on it.
std::optional<Diagonal> as_seed(GraphBuilder& graph, const ir::Node& node, std::int64_t shortest);

/// The result of a node, which is not empty, for operands of which some have constraints. Its own `inputs`
/// are ignored. Nothing if it needs the operands whole.
std::optional<Diagonal> applied(GraphBuilder& graph, const ir::Node& node, std::span<const Diagonal> x);

}  // namespace jacana::passes
