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

namespace jacana {
class Variable;
}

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

struct RmsNormOptions {
  std::optional<Tensor> weight;
  std::optional<double> eps;  ///< Added to the mean square. By default that of the dtype it computes in.
  Axes axis = -1;
};
/// `nn.rms_norm(x, /, weight=None, eps=None, axis=-1)`: Divides x by its root mean square along axes, then
/// scales it.
Tensor rms_norm(const Tensor& x, const RmsNormOptions& options = {});

// The next norms take (batch, channels, ...). A weight, a bias or a statistic has a number for each channel.

struct ChannelNormOptions {
  std::optional<Tensor> weight;
  std::optional<Tensor> bias;
  double eps = 1e-5;  ///< Added to the variance.
};
/// `nn.group_norm(x, /, num_groups, weight=None, bias=None, eps=1e-5)`: Brings each group of channels of each
/// sample of (batch, channels, ...) to mean 0 and variance 1, then scales and shifts each channel.
Tensor group_norm(const Tensor& x, std::int64_t num_groups, const ChannelNormOptions& options = {});

/// Normalizes each channel by its mean and variance over the batch. That mixes the samples.
Tensor batch_norm(const Tensor& x, const ChannelNormOptions& options = {});
/// The same, and moves both Variables, or neither, by the fraction `momentum` towards the batch's mean and
/// unbiased variance.
Tensor batch_norm_training(const Tensor& x, const Variable& running_mean, const Variable& running_var,
                           const ChannelNormOptions& options = {}, const Tensor& momentum = 0.1);
/// Normalizes each channel by the given statistics, whose dtype does not change that of the result.
Tensor batch_norm_inference(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                            const ChannelNormOptions& options = {});

/// `nn.dropout(key, x, p=0.5, training=True)`: Zeroes each element with probability p, and divides the others
/// by 1 - p. Unless training, it gives x.
Tensor dropout(const Tensor& key, const Tensor& x, const Tensor& p = 0.5, bool training = true);

struct EmbeddingOptions {
  std::optional<std::int64_t> padding_idx;
};
/// `nn.embedding(indices, weight, padding_idx=None)`: The rows of weight at indices in [0, rows). The row
/// padding_idx gets no gradient.
Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingOptions& options = {});

struct AttentionOptions {
  /// Broadcasts to (..., queries, keys). Bools are true where a query may attend; floats add to the scores.
  std::optional<Tensor> attn_mask;
  bool is_causal = false;       ///< Query i attends to the keys up to i.
  std::optional<Tensor> scale;  ///< By default 1 / sqrt(features).
  Tensor dropout_p = 0;         ///< Of the attention weights.
  std::optional<Tensor> dropout_key;
};
/// `nn.scaled_dot_product_attention(query, key, value, attn_mask=None, *, is_causal=False, scale=None,
/// dropout_p=0.0, dropout_key=None)`: softmax(query @ key.mT * scale + mask) @ value, for operands of shape
/// (..., positions, features). A bool mask is true where a query may attend, and a query that may attend to
/// nothing gives zeros.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

struct CrossEntropyOptions {
  int axis = -1;                   ///< The axis of classes.
  std::string reduction = "mean";  ///< Or "sum", or "none" for a loss for each sample.
  /// Samples with this class number have the loss 0, and do not count in the mean.
  std::optional<std::int64_t> ignore_index;
  Tensor label_smoothing = 0;    ///< The share of each target that is spread evenly over the classes.
  std::optional<Tensor> weight;  ///< For each class. The mean over class numbers is then a weighted one.
};
/// `nn.cross_entropy(logits, targets, axis=-1, reduction='mean', *, ignore_index=None, label_smoothing=0.0,
/// weight=None)`: The loss for class numbers, in the shape of logits without the axis of classes, or for
/// probabilities in the shape of logits. reduction is 'mean', 'sum' or 'none'.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options = {});

// Images are (batch, channels, height, width), or have no batch axis. A size has one number for both
// directions, or two.

/// The zeros on both sides of each axis. Or "valid" for none, or "same" for so many that the result's extents
/// are the input's over the stride, rounded up. If those are odd, the end gets one more.
struct Padding : Shape {
  Padding() = default;
  Padding(std::initializer_list<std::int64_t> widths) : Shape(widths) {}
  Padding(Shape widths) : Shape(std::move(widths)) {}
  Padding(const char* name);

  bool same = false;
};

struct ConvOptions {
  std::optional<Tensor> bias;
  Shape stride = {1};
  Padding padding = {0};
  Shape dilation = {1};
  std::int64_t groups = 1;
};
/// Cross-correlates (batch, channels, length) with (outputs, inputs / groups, width).
Tensor conv1d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {});
/// Cross-correlates (batch, channels, height, width) with (outputs, inputs / groups, height, width).
Tensor conv2d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {});

struct ConvTransposeOptions {
  std::optional<Tensor> bias;
  Shape stride = {1};
  Shape padding = {0};         ///< Taken off both sides of the result.
  Shape output_padding = {0};  ///< Added to its end.
  std::int64_t groups = 1;
  Shape dilation = {1};
};
/// The transposes of those two, with a weight of (inputs, outputs / groups, ...).
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options = {});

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
