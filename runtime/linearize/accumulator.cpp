#include "runtime/linearize/accumulator.hpp"

#include <utility>

#include "runtime/core/lists.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/gather.hpp"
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

void Accumulator::add_scattered(const Tensor& primal, int axis, const Tensor& positions,
                                const Tensor& updates) {
  sums_[id_of(primal)].scattered.push_back({primal.shape(), axis, positions, updates});
}

void Accumulator::move_scattered(const Tensor& from, const Tensor& to) {
  const auto entry = sums_.find(id_of(from));
  if (entry == sums_.end()) return;
  const std::vector<Scattered> moved = std::exchange(entry->second.scattered, {});
  std::vector<Scattered>& terms = sums_[id_of(to)].scattered;
  terms = trace::joined(std::move(terms), moved);
}

Tensor Accumulator::of(const Tensor& primal) const { return added_to({}, primal); }

Tensor Accumulator::added_to(Tensor total, const Tensor& primal) const {
  const auto entry = sums_.find(id_of(primal));
  if (entry == sums_.end()) return total;
  const Sum& sum = entry->second;
  const DType dtype = total.defined() ? total.dtype() : primal.dtype();
  Tensor dense = sum.whole.value(primal.dtype());
  for (const auto& [axis, pieces] : sum.pieces)
    dense = ops::derivative_sum(dense, joined_pieces(pieces, axis, type_of(primal)));
  if (dense.defined()) total = total.defined() ? ops::derivative_sum(total, ops::cast(dense, dtype)) : dense;
  if (sum.scattered.empty()) return total;

  total = ops::cast(ops::or_zeros(total, type_of(primal)), ops::working_dtype(dtype));
  for (const auto& [shape, axis, positions, updates] : sum.scattered)
    total = ops::scattered(ops::reshaped(total, shape), positions, updates, axis, ops::Update::add);
  return ops::cast(ops::reshaped(total, primal.shape()), dtype);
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
