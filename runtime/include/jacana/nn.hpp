#pragma once

#include <optional>

#include "jacana/activations.hpp"
#include "jacana/reduction.hpp"

/// Layers of neural networks. Half precision is computed in float32, and rounded once.
namespace jacana::special {

/// log(sum(exp(x))), without overflow. Where all of `x` is -inf it is -inf, with the gradient 0.
Tensor logsumexp(const Tensor& x, const ReduceOptions& options = {});

}  // namespace jacana::special

namespace jacana::nn {

struct SoftmaxOptions {
  Axes axis = -1;
};

/// The gradient of `logsumexp`: entries of +inf share all the weight, and a line of -inf gives zeros.
Tensor softmax(const Tensor& x, const SoftmaxOptions& options = {});
Tensor log_softmax(const Tensor& x, const SoftmaxOptions& options = {});

struct LayerNormOptions {
  std::optional<Tensor> weight;
  std::optional<Tensor> bias;
  double eps = 1e-5;  ///< Added to the variance.
  Axes axis = -1;
};
Tensor layer_norm(const Tensor& x, const LayerNormOptions& options = {});

struct CrossEntropyOptions {
  int axis = -1;                   ///< The axis of classes.
  std::string reduction = "mean";  ///< Or "sum", or "none" for a loss for each sample.
};
/// `targets` holds class numbers, in the shape of `logits` without the axis of classes; or probabilities, in
/// the shape of `logits`.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options = {});

// Images are (batch, channels, height, width), or have no batch axis. A size has one number for both
// directions, or two.

struct ConvOptions {
  std::optional<Tensor> bias;
  Shape stride = {1};
  Shape padding = {0};  ///< Zeros on both sides.
  Shape dilation = {1};
  std::int64_t groups = 1;
};
/// Cross-correlation, as in PyTorch. `weight` is (output channels, input channels / groups, height, width).
Tensor conv2d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {});

struct PoolOptions {
  std::optional<Shape> stride;  ///< By default the window's size.
  Shape padding = {0};          ///< At most half the window.
};
/// Ties share the derivative equally.
Tensor max_pool2d(const Tensor& x, const Shape& kernel_size, const PoolOptions& options = {});
/// Padding counts as zeros.
Tensor avg_pool2d(const Tensor& x, const Shape& kernel_size, const PoolOptions& options = {});

}  // namespace jacana::nn
