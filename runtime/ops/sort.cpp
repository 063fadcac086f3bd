#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "jacana/creation.hpp"
#include "jacana/everyday.hpp"
#include "jacana/indexing.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/reduction.hpp"
#include "jacana/sorting.hpp"
#include "jit/base/parallel.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/gather.hpp"
#include "runtime/primitives/rule_parts.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace ops;
using namespace trace;

Scalar ordered_bits(Scalar x) {
  const Scalar bits = bitcast(x + 0.0, ir::Type::i64);
  const Scalar greatest = x.builder->from_bits(ir::Type::i64, ~std::uint64_t{0} >> 1);
  return select(is_nan(x), greatest, bits ^ ((bits >> 63) & greatest));
}

constexpr ElementwiseRule key_rule{{"sort_key", 6, record_real<ordered_bits>}};

/// int64 values in the order of `x`, so that one routine sorts every dtype.
Tensor sort_keys(const Tensor& x) {
  if (is_floating(x.dtype())) return apply(key_rule, int64, {cast(x, float64)});
  return x.dtype() == uint64 ? cast(x, int64) ^ std::numeric_limits<std::int64_t>::min() : cast(x, int64);
}

class SortLines : public ir::Routine {
 public:
  /// Gives the first `kept` positions of each line's order.
  SortLines(const Shape& shape, std::int64_t kept)
      : length_(shape.back()), kept_(kept), lines_(element_count(head(shape, shape.size() - 1))) {}

  std::string name() const override { return "argsort"; }

  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    const auto* keys = static_cast<const std::int64_t*>(inputs[0]);
    auto* order = static_cast<std::int64_t*>(outputs[0]);
    const auto sort_lines = [&](std::int64_t begin, std::int64_t end) {
      // The position breaks ties, which makes the sort stable.
      std::vector<std::pair<std::int64_t, std::int64_t>> items(length_);
      const auto rest = items.begin() + kept_;
      for (std::int64_t line = begin; line < end; ++line) {
        for (std::int64_t i = 0; i < length_; ++i) items[i] = {keys[(line * length_) + i], i};
        // A small heap rejects most items with one comparison.
        if (kept_ * 16 <= length_) {
          std::ranges::partial_sort(items, rest);
        } else {
          std::ranges::nth_element(items, rest);
          std::ranges::sort(items.begin(), rest);
        }
        for (std::int64_t i = 0; i < kept_; ++i) order[(line * kept_) + i] = items[i].second;
      }
    };
    if (base::worth_threads(100.0 * static_cast<double>(lines_ * length_))) {
      base::parallel_for(lines_, 1, sort_lines);
    } else {
      sort_lines(0, lines_);
    }
  }

 private:
  std::int64_t length_;
  std::int64_t kept_;
  std::int64_t lines_;
};

/// Of int64 keys, along the last axis.
struct ArgSort : BatchedByLeadingAxes {
  ArgSort() : BatchedByLeadingAxes({"argsort"}) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    const auto routine = std::make_shared<SortLines>(x[0]->shape(), results[0].shape.back());
    return ir::results_of({ir::Call{routine}, results}, x);
  }
};

Tensor order_of(std::string_view operation, const Tensor& x, const SortOptions& options,
                std::optional<std::int64_t> kept = {}) {
  const int axis = checked_axis(operation, options.axis, x.ndim());
  const Tensor keys = moveaxis(sort_keys(promote(operation, Domain::ordered, {x})[0]), axis, -1);
  TensorType type = type_of(keys);
  if (kept) type.shape.back() = *kept;
  return moveaxis(emit(ArgSort(), {options.descending ? ~keys : keys}, type), -1, axis);
}

/// For each element of the vector `x`, the position of the only member that it may equal.
Tensor candidates_for(const Tensor& x, const Tensor& members) {
  if (!is_complex(x.dtype())) {
    const Tensor order = argsort(members);
    const Tensor rank = searchsorted(gathered(members, order, 0), x);
    return gathered(order, minimum(rank, members.size() - 1), 0);
  }
  // Complex numbers have no order, but the ranks of their two parts make an integer that tells members apart.
  const Tensor reals = sort(real(members));
  const Tensor imags = sort(imag(members));
  const auto key = [&](const Tensor& z) {
    return (searchsorted(reals, real(z)) * members.size()) + searchsorted(imags, imag(z));
  };
  return candidates_for(key(x), key(members));
}

}  // namespace

Tensor argsort(const Tensor& x, const SortOptions& options) { return order_of("argsort", x, options); }

Tensor sort(const Tensor& x, const SortOptions& options) {
  const Tensor order = order_of("sort", x, options);
  return gathered(x, order, checked_axis("sort", options.axis, x.ndim()));
}

TopK top_k(const Tensor& x, std::int64_t k, const TopKOptions& options) {
  const int axis = checked_axis("top_k", options.axis, x.ndim());
  if (k < 0 || k > x.shape()[axis]) {
    throw ValueError(fmt::format("top_k: k is {}, but must lie between 0 and the {} elements along axis {}.",
                                 k, x.shape()[axis], axis));
  }
  const Tensor order = order_of("top_k", x, {axis, options.largest}, k);
  return {gathered(x, order, axis), order};
}

Tensor searchsorted(const Tensor& sorted, const Tensor& values, const SearchSortedOptions& options) {
  if (sorted.ndim() != 1 || (options.sorter && options.sorter->shape() != sorted.shape())) {
    throw ShapeError(fmt::format(
        "searchsorted: the sorted tensor has the shape {}. It must be a vector, and a sorter as long.",
        to_string(sorted.shape())));
  }
  if (options.side != "left" && options.side != "right") {
    throw ValueError(fmt::format(R"(searchsorted: side is "{}". Use "left" or "right".)", options.side));
  }
  const Tensors operands = promote("searchsorted", Domain::ordered,
                                   {options.sorter ? take(sorted, *options.sorter) : sorted, values});
  const Tensor table = sort_keys(operands[0]);
  const Tensor wanted = reshaped(sort_keys(operands[1]), {values.size()});
  // The count of entries that come first is built from its highest bit down.
  Tensor count = zeros_like(wanted);
  for (auto step = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(table.size())));
       step > 0; step /= 2) {
    const Tensor next = count + step;
    const Tensor entry = gathered(table, next - 1, 0);
    count = where((next <= table.size()) & (options.side == "left" ? entry < wanted : entry <= wanted), next,
                  count);
  }
  return reshaped(count, values.shape());
}

Tensor isin(const Tensor& x, const Tensor& members, const IsinOptions& options) {
  const Tensors operands = promote("isin", Domain::any, {x, members});
  const Tensor flat = reshaped(operands[0], {x.size()});
  const Tensor table = reshaped(operands[1], {members.size()});
  // Comparing all pairs fuses and needs no sort on the host, so it is quicker while one side is short.
  constexpr std::int64_t short_side = 16;
  const Tensor found = std::min(x.size(), members.size()) <= short_side
                           ? any(expand_dims(table, {1}) == flat, {.axis = 0})
                           : gathered(table, candidates_for(flat, table), 0) == flat;
  return reshaped(options.invert ? ~found : found, x.shape());
}

}  // namespace jacana
