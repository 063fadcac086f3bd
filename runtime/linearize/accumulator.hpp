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
  /// A term that is zero but at some positions, as `ops::scattered` takes them. It is added into the sum of
  /// the other terms, so that a lookup costs the backward pass what it touches.
  void add_scattered(const Tensor& primal, int axis, const Tensor& positions, const Tensor& updates);
  /// Hands such terms on from a reshaped tensor to the one whose elements it has.
  void move_scattered(const Tensor& from, const Tensor& to);

  Tensor of(const Tensor& primal) const;
  /// `total` plus the sum for `primal`, in the dtype of `total`.
  Tensor added_to(Tensor total, const Tensor& primal) const;
  Tensors of(const Tensors& primals) const;
  /// What is not kept need not be stored when the graph is evaluated.
  void forget(const Tensors& primals);

 private:
  struct Scattered {
    /// The shape in which the primal was looked up.
    Shape shape;
    int axis = 0;
    Tensor positions;
    Tensor updates;
  };

  struct Sum {
    RunningSum whole;
    /// By axis, and then by start and end.
    std::map<int, std::map<std::pair<std::int64_t, std::int64_t>, RunningSum>> pieces;
    std::vector<Scattered> scattered;
  };

  std::unordered_map<TensorId, Sum> sums_;
};

}  // namespace jacana::autodiff
