#pragma once

#include <optional>

#include "jacana/axes.hpp"
#include "jacana/tensor.hpp"

/// Counter-based random numbers, from Philox4x32-10.
///
/// A key is a uint32 tensor of shape (2,). A draw is a pure function of its key and its position, with the
/// same bits on every back end and for any number of threads. So use each key once, and `split` it for more.
namespace jacana::random {

/// `seed` is an integer scalar.
Tensor key(const Tensor& seed);
/// Independent keys, of shape (num, 2).
Tensor split(const Tensor& key, std::int64_t num = 2);
/// A key of its own for each value of the integer scalar `data`, such as a step's number.
Tensor fold_in(const Tensor& key, const Tensor& data);

struct UniformOptions {
  DType dtype = float64;
  Tensor minval = 0;
  Tensor maxval = 1;
};
/// In [minval, maxval). The bounds broadcast to `shape`.
Tensor uniform(const Tensor& key, const Shape& shape = {}, const UniformOptions& options = {});

/// With mean 0 and variance 1.
Tensor normal(const Tensor& key, const Shape& shape = {}, DType dtype = float64);

/// In [low, high). Bounds that are tensors broadcast to `shape`, and give `low` where the range is empty.
Tensor integers(const Tensor& key, const Shape& shape, const Tensor& low, const Tensor& high,
                DType dtype = int64);

/// `x` with its slices along an axis in a random order. An integer scalar n stands for `arange(n)`.
Tensor permutation(const Tensor& key, const Tensor& x, const AxisOption& options = {});

}  // namespace jacana::random
