#pragma once

#include <map>
#include <unordered_map>

#include "runtime/core/tensor_data.hpp"

namespace jacana::autodiff {

/// A running sum of tangents or cotangents. Half precision would stall, so it adds up in float32.
class RunningSum {
 public:
  void add(const Tensor& term);
  /// `dtype` is that of the terms.
  Tensor value(DType dtype) const;

 private:
  Tensor sum_;
  int terms_ = 0;
};

/// Tangents or cotangents, by the id of their primal. An undefined one is zero.
class Accumulator {
 public:
  void add(const Tensor& primal, const Tensor& term);
  /// A term that is zero outside one slice. Such terms are joined where they do not overlap, so
  /// that reading n slices of a tensor costs the backward pass one pass over it, and not n.
  void add_piece(const Tensor& primal, int axis, std::int64_t start, const Tensor& piece);

  Tensor of(const Tensor& primal) const;
  Tensors of(const Tensors& primals) const;
  /// What is not kept need not be stored when the graph is evaluated.
  void forget(const Tensors& primals);

 private:
  struct Sum {
    RunningSum whole;
    /// By axis, and then by start and end.
    std::map<int, std::map<std::pair<std::int64_t, std::int64_t>, RunningSum>> pieces;
  };

  std::unordered_map<TensorId, Sum> sums_;
};

}  // namespace jacana::autodiff
