#include "runtime/linearize/accumulator.hpp"

#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::autodiff {
namespace {

/// Pieces in order along an axis, with zeros in the gaps between them.
struct Layer {
  std::int64_t start = 0;
  Tensors pieces;
};

template <class Pieces>
Tensor joined_pieces(const Pieces& pieces, int axis, const TensorType& type) {
  // Each piece goes on the layer that ends soonest before it, or starts a new one.
  std::multimap<std::int64_t, Layer> by_end;
  for (const auto& [range, total] : pieces) {
    Layer layer{range.first, {}};
    if (auto fitting = by_end.upper_bound(range.first); fitting != by_end.begin()) {
      auto taken = by_end.extract(--fitting);
      layer = std::move(taken.mapped());
      TensorType gap = type;
      gap.shape[axis] = range.first - taken.key();
      if (gap.shape[axis] > 0) layer.pieces.push_back(ops::or_zeros({}, gap));
    }
    layer.pieces.push_back(total.value(type.dtype));
    by_end.emplace(range.second, std::move(layer));
  }
  RunningSum total;
  for (const auto& [end, layer] : by_end)
    total.add(ops::embedded(ops::concatenated(layer.pieces, axis), axis, layer.start, type.shape[axis]));
  return total.value(type.dtype);
}

}  // namespace

void RunningSum::add(const Tensor& term) {
  // The sum of two terms is rounded only once in any case.
  const DType dtype = ++terms_ > 2 ? ops::working_dtype(term.dtype()) : term.dtype();
  sum_ = sum_.defined() ? ops::derivative_sum(ops::cast(sum_, dtype), ops::cast(term, dtype)) : term;
}

Tensor RunningSum::value(DType dtype) const { return terms_ > 2 ? ops::cast(sum_, dtype) : sum_; }

void Accumulator::add(const Tensor& primal, const Tensor& term) {
  if (!term.defined() || !primal.defined()) return;
  sums_[id_of(primal)].whole.add(term);
}

void Accumulator::add_piece(const Tensor& primal, int axis, std::int64_t start, const Tensor& piece) {
  sums_[id_of(primal)].pieces[axis][{start, start + piece.shape()[axis]}].add(piece);
}

Tensor Accumulator::of(const Tensor& primal) const {
  const auto entry = sums_.find(id_of(primal));
  if (entry == sums_.end()) return {};
  Tensor total = entry->second.whole.value(primal.dtype());
  for (const auto& [axis, pieces] : entry->second.pieces)
    total = ops::derivative_sum(total, joined_pieces(pieces, axis, type_of(primal)));
  return total;
}

Tensors Accumulator::of(const Tensors& primals) const {
  Tensors sums;
  sums.reserve(primals.size());
  for (const Tensor& primal : primals) sums.push_back(of(primal));
  return sums;
}

void Accumulator::forget(const Tensors& primals) {
  for (const Tensor& primal : primals) sums_.erase(id_of(primal));
}

}  // namespace jacana::autodiff
