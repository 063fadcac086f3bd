#pragma once

#include "runtime/descent/rules.hpp"

namespace jacana::jd {

using Aggregation = std::function<AggregatorRule::Result(const Blocks& jacobian, Transaction& changes)>;

/// Their `jac`s, which must have equally many rows, though that may be none.
Tensors jacobians_of(const Variables& variables);

/// The rest of `jac_to_grad`, for distinct Variables and a block for each.
std::optional<Tensor> add_to_grads(const Variables& variables, const Tensors& blocks, bool retain_jac,
                                   const Aggregation& aggregate);

}  // namespace jacana::jd
