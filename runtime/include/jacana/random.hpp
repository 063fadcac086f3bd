#pragma once

#include <optional>

#include "jacana/axes.hpp"
#include "jacana/tensor.hpp"

/// Counter-based random numbers, from Philox4x32-10.
///
/// A key is a uint32 tensor of shape (2,). A draw is a pure function of its key and its position, with the
/// same bits on every back end and for any number of threads. So use each key once, and `split` it for more.
namespace jacana::random {

Tensor key(const Tensor& seed);  ///< `random.key(seed)`: The key for an integer scalar. Use each key once.
/// `random.split(key, num=2)`: Independent keys, of shape (num, 2).
Tensor split(const Tensor& key, std::int64_t num = 2);
/// `random.fold_in(key, data)`: A key of its own for each integer scalar, such as a step's number.
Tensor fold_in(const Tensor& key, const Tensor& data);

struct UniformOptions {
  DType dtype = float64;
  Tensor minval = 0;
  Tensor maxval = 1;
};
/// `random.uniform(key, shape=(), dtype=None, minval=0, maxval=1)`: Uniform in [minval, maxval); float64 by
/// default. The bounds broadcast to the shape.
Tensor uniform(const Tensor& key, const Shape& shape = {}, const UniformOptions& options = {});

/// With mean 0 and variance 1.
Tensor normal(const Tensor& key, const Shape& shape = {}, DType dtype = float64);

/// In [low, high). Bounds that are tensors broadcast to `shape`, and give `low` where the range is empty.
Tensor integers(const Tensor& key, const Shape& shape, const Tensor& low, const Tensor& high,
                DType dtype = int64);

/// `random.permutation(key, x, axis=0)`: x shuffled along an axis; an integer stands for arange(x).
Tensor permutation(const Tensor& key, const Tensor& x, const AxisOption& options = {});

/// `random.bernoulli(key, p=0.5, shape=None)`: Bools that are true with probability p, which broadcasts to
/// the shape. By default the shape is that of p.
Tensor bernoulli(const Tensor& key, const Tensor& p = 0.5, const std::optional<Shape>& shape = {});

struct CategoricalOptions {
  int axis = -1;
  std::optional<Shape> shape;
};
/// `random.categorical(key, logits, axis=-1, shape=None)`: Class numbers, drawn with the softmax of the
/// logits along an axis. Their other axes broadcast to the shape.
Tensor categorical(const Tensor& key, const Tensor& logits, const CategoricalOptions& options = {});

struct ChoiceOptions {
  bool replace = true;
  std::optional<Tensor> p;
  int axis = 0;
};
/// `random.choice(key, a, shape=(), replace=True, p=None, axis=0)`: Slices of a along an axis, drawn in
/// proportion to the weights p, or equally. An integer stands for arange(a).
Tensor choice(const Tensor& key, const Tensor& a, const Shape& shape = {}, const ChoiceOptions& options = {});

}  // namespace jacana::random
