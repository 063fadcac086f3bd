#include "runtime/descent/jac_to_grad.hpp"

#include <fmt/core.h>

#include "jacana/elementwise.hpp"
#include "runtime/variables/entries.hpp"
#include "runtime/variables/hold.hpp"
#include "runtime/variables/savepoint.hpp"

namespace jacana::jd {

Tensors jacobians_of(const Variables& variables) {
  if (variables.empty()) throw ValueError("jac_to_grad: there are no params. Give one Variable or more.");
  Tensors blocks;
  for (const Variable& variable : variables) {
    const std::optional<Tensor> block = variable.jac();
    if (!block) {
      throw ValueError(
          fmt::format("jac_to_grad: Variable {}, of shape {}, has no .jac. Call backward first, with "
                      "it among the inputs.",
                      blocks.size(), to_string(variable.shape())));
    }
    if (!blocks.empty() && rows_of(*block) != rows_of(blocks[0])) {
      throw ShapeError(
          fmt::format("jac_to_grad: the .jac of Variable {} has {} rows, and that of the first has "
                      "{}. Aggregate those of different losses in separate calls.",
                      blocks.size(), rows_of(*block), rows_of(blocks[0])));
    }
    blocks.push_back(*block);
  }
  return blocks;
}

std::optional<Tensor> add_to_grads(const Variables& variables, const Tensors& blocks, bool retain_jac,
                                   const Aggregation& aggregate) {
  state::Savepoint savepoint;
  Transaction changes("jac_to_grad");
  const auto [pieces, weights] = aggregate(Blocks(blocks), changes);
  for (std::size_t i = 0; i < variables.size(); ++i) {
    add_into(variables[i].internal().grad, pieces[i], changes);
    if (!retain_jac) changes.set(variables[i].internal().jac, {});
  }
  changes.commit(weights ? Tensors{*weights} : Tensors{});
  savepoint.keep();
  return weights;
}

std::optional<Tensor> jac_to_grad(const Variables& params, const Aggregator& aggregator,
                                  const JacToGradOptions& options) {
  const Variables variables = state::distinct(params);
  const state::Hold hold;
  const Tensors blocks = jacobians_of(variables);
  if (rows_of(blocks[0]) == 0)
    throw ShapeError("jac_to_grad: a .jac has no rows. It needs one for each loss.");
  const AggregatorRule& rule = aggregator.internal();
  const bool of_gramian = rule.route == AggregatorRule::Route::weighs_gramian && rule.weighting;
  if (options.optimize_gramian_computation && !of_gramian) {
    throw ValueError(
        fmt::format("jac_to_grad: {} is not an aggregator of the Gramian. Leave "
                    "optimize_gramian_computation out, or use one such as UPGrad.",
                    rule.name));
  }
  return add_to_grads(variables, blocks, options.retain_jac, std::cref(rule));
}

}  // namespace jacana::jd
