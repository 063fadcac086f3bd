#pragma once

#include "jacana/tensor.hpp"

/// Each of these rounds once, and takes its limits at infinity, as do its derivatives.
namespace jacana::nn {

Tensor relu(const Tensor& x);      ///< `nn.relu(x, /)`: maximum(x, 0). The slope at 0 is 0.
Tensor gelu(const Tensor& x);      ///< `nn.gelu(x, /)`: x * ndtr(x): the exact form, not the one with tanh.
Tensor silu(const Tensor& x);      ///< `nn.silu(x, /)`: x * expit(x).
Tensor softplus(const Tensor& x);  ///< `nn.softplus(x, /)`: log(1 + exp(x)), without overflow.

}  // namespace jacana::nn
