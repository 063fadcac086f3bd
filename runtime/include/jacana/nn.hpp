#pragma once

#include <optional>

#include "jacana/activations.hpp"
#include "jacana/reduction.hpp"

/// Layers of neural networks. Half precision is computed in float32, and rounded once.
namespace jacana::special {

/// `special.logsumexp(x, /, axis=None, *, keepdims=False)`: log(sum(exp(x))), without overflow. Where all of
/// x is -inf it is -inf, with the gradient 0.
Tensor logsumexp(const Tensor& x, const ReduceOptions& options = {});

}  // namespace jacana::special

namespace jacana::nn {

struct SoftmaxOptions {
  Axes axis = -1;
};

/// `nn.softmax(x, /, axis=-1)`: exp(x) / sum(exp(x)). Entries of +inf share all the weight, and a line of
/// -inf gives zeros.
Tensor softmax(const Tensor& x, const SoftmaxOptions& options = {});
/// `nn.log_softmax(x, /, axis=-1)`: x - logsumexp(x).
Tensor log_softmax(const Tensor& x, const SoftmaxOptions& options = {});

struct LayerNormOptions {
  std::optional<Tensor> weight;
  std::optional<Tensor> bias;
  double eps = 1e-5;  ///< Added to the variance.
  Axes axis = -1;
};
/// `nn.layer_norm(x, /, weight=None, bias=None, eps=1e-5, axis=-1)`: Brings x to mean 0 and variance 1 along
/// axes, then scales and shifts it.
Tensor layer_norm(const Tensor& x, const LayerNormOptions& options = {});

struct CrossEntropyOptions {
  int axis = -1;                   ///< The axis of classes.
  std::string reduction = "mean";  ///< Or "sum", or "none" for a loss for each sample.
};
/// `nn.cross_entropy(logits, targets, axis=-1, reduction='mean')`: The loss for class numbers, in the shape
/// of logits without the axis of classes, or for probabilities in the shape of logits. reduction is 'mean',
/// 'sum' or 'none'.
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
/// `nn.conv2d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)`: Cross-correlates (batch,
/// channels, height, width) with (outputs, inputs / groups, height, width).
Tensor conv2d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {});

struct PoolOptions {
  std::optional<Shape> stride;  ///< By default the window's size.
  Shape padding = {0};          ///< At most half the window.
};
/// `nn.max_pool2d(x, kernel_size, stride=None, padding=0)`: The largest in each window. Ties share the
/// derivative equally.
Tensor max_pool2d(const Tensor& x, const Shape& kernel_size, const PoolOptions& options = {});
/// `nn.avg_pool2d(x, kernel_size, stride=None, padding=0)`: The mean of each window. Padding counts as zeros.
Tensor avg_pool2d(const Tensor& x, const Shape& kernel_size, const PoolOptions& options = {});

}  // namespace jacana::nn
