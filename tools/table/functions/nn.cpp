#include "jacana/nn.hpp"

#include "jacana/random.hpp"
#include "tools/table/entry.hpp"

namespace jacana::tools {

Entries nn_functions() {
  return {
      {"special.logsumexp(x, /, axis=None, *, keepdims=False)", special::logsumexp,
       "log(sum(exp(x))), without overflow."},
      {"nn.softmax(x, /, axis=-1)", +[](const Tensor& x, const Axes& axis) { return nn::softmax(x, {axis}); },
       "exp(x) / sum(exp(x)). A line of -inf gives zeros."},
      {"nn.log_softmax(x, /, axis=-1)",
       +[](const Tensor& x, const Axes& axis) { return nn::log_softmax(x, {axis}); }, "x - logsumexp(x)."},
      {"nn.layer_norm(x, /, weight=None, bias=None, eps=1e-5, axis=-1)", nn::layer_norm,
       "Brings x to mean 0 and variance 1 along axes, then scales and shifts it."},
      {"nn.cross_entropy(logits, targets, axis=-1, reduction='mean')", nn::cross_entropy,
       "The loss for class numbers or probabilities. reduction is 'mean', 'sum' or 'none'."},
      {"nn.conv2d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)", nn::conv2d,
       "Cross-correlates (batch, channels, height, width) with (outputs, inputs / groups, height, width)."},
      {"nn.max_pool2d(x, kernel_size, stride=None, padding=0)", nn::max_pool2d,
       "The largest in each window."},
      {"nn.avg_pool2d(x, kernel_size, stride=None, padding=0)", nn::avg_pool2d, "The mean of each window."},
  };
}

Entries random_functions() {
  return {
      {"random.key(seed)", random::key, "The key for an integer. Use each key once."},
      {"random.split(key, num=2)", random::split, "Independent keys, one to a row."},
      {"random.fold_in(key, data)", random::fold_in, "A key of its own for each integer."},
      {"random.uniform(key, shape=(), dtype=None, minval=0, maxval=1)", random::uniform,
       "Uniform in [minval, maxval); float64 by default."},
      {"random.normal(key, shape=(), dtype=None)",
       +[](const Tensor& key, const Shape& shape, std::optional<DType> dtype) {
         return random::normal(key, shape, dtype.value_or(float64));
       },
       "Standard normal; float64 by default."},
      {"random.integers(key, shape, low, high, dtype=None)",
       +[](const Tensor& key, const Shape& shape, const Tensor& low, const Tensor& high,
           std::optional<DType> dtype) {
         return random::integers(key, shape, low, high, dtype.value_or(int64));
       },
       "Uniform in [low, high); int64 by default."},
      {"random.permutation(key, x, axis=0)", random::permutation,
       "x shuffled along an axis; an integer stands for arange(x)."},
  };
}

}  // namespace jacana::tools
