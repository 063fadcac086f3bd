#pragma once

#include <string_view>

#include "jacana/tensor.hpp"

/// Each of these rounds once, and takes its limits at infinity, as do its derivatives.
namespace jacana::nn {

Tensor relu(const Tensor& x);      ///< `nn.relu(x, /)`: maximum(x, 0). The slope at 0 is 0.
Tensor sigmoid(const Tensor& x);   ///< `nn.sigmoid(x, /)`: 1 / (1 + exp(-x)), which is special.expit.
Tensor silu(const Tensor& x);      ///< `nn.silu(x, /)`: x * expit(x).
Tensor softplus(const Tensor& x);  ///< `nn.softplus(x, /)`: log(1 + exp(x)), without overflow.

/// `nn.leaky_relu(x, /, negative_slope=0.01)`: x where it is positive, and negative_slope * x elsewhere. The
/// slope may be a tensor that broadcasts to x, and can be learned.
Tensor leaky_relu(const Tensor& x, const Tensor& negative_slope = 0.01);

/// x * ndtr(x).
Tensor gelu(const Tensor& x);
/// x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))).
Tensor gelu_tanh(const Tensor& x);
/// `nn.gelu(x, /, approximate='none')`: x * ndtr(x), or with approximate='tanh' the form that GPT-2 uses.
Tensor gelu_of_form(const Tensor& x, std::string_view approximate);

}  // namespace jacana::nn
