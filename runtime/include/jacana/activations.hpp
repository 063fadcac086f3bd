#pragma once

#include "jacana/tensor.hpp"

/// Each of these rounds once, and takes its limits at infinity, as do its derivatives.
namespace jacana::nn {

/// max(x, 0). The slope at 0 is 0.
Tensor relu(const Tensor& x);
/// x ndtr(x): the exact form, not the one with tanh.
Tensor gelu(const Tensor& x);
/// x expit(x).
Tensor silu(const Tensor& x);
/// log(1 + exp(x)).
Tensor softplus(const Tensor& x);

}  // namespace jacana::nn
