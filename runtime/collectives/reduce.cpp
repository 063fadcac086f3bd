#include "runtime/collectives/reduce.hpp"

#include <fmt/core.h>

#include <map>

#include "jacana/creation.hpp"
#include "jacana/distribute.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/reduction.hpp"
#include "runtime/core/context.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::distribute {
namespace {

// These two are not configurable, so that all ranks decide alike.
/// Up to this many bytes from all ranks together, one exchange is quicker than two smaller ones.
constexpr std::int64_t most_gathered_bytes = 64 << 10;
constexpr std::int64_t bucket_bytes = 4 << 20;

/// Elementwise operations round alike on every instruction set, which a reduction need not.
Tensor in_pairs(const Tensor& parts, Tensor (*combine)(const Tensor&, const Tensor&)) {
  Tensor level = ops::cast(parts, ops::working_dtype(parts.dtype()));
  Tensors odd_ones;
  for (std::int64_t count = parts.shape()[0]; count > 1; count /= 2) {
    if (count % 2 != 0) odd_ones.push_back(level[count - 1]);
    level = combine(ops::slice(level, 0, 0, count / 2), ops::slice(level, 0, count / 2, count / 2));
  }
  Tensor result = level[0];
  for (const Tensor& odd : odd_ones) result = combine(result, odd);
  return ops::cast(result, parts.dtype());
}

/// Quotients and remainders are summed apart, so that nothing overflows.
Tensor floored_mean(const Tensor& parts) {
  const std::int64_t count = parts.shape()[0];
  const Tensor wide = ops::cast(parts, parts.dtype() == uint64 ? uint64 : int64);
  const Tensor carried = floor_divide(sum_of(remainder(wide, count)), count);
  return ops::cast(sum_of(floor_divide(wide, count)) + carried, parts.dtype());
}

/// Positions in `tensors`. A bucket has one dtype, and only a tensor that is alone overfills it.
std::vector<std::vector<std::size_t>> buckets_of(const Tensors& tensors) {
  struct Open {
    std::size_t bucket = 0;
    std::int64_t room = -1;
  };
  std::map<DType, Open> open;
  std::vector<std::vector<std::size_t>> buckets;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::int64_t bytes = type_of(tensors[i]).bytes();
    Open& last = open[tensors[i].dtype()];
    if (bytes > last.room) {
      last = {buckets.size(), bucket_bytes};
      buckets.emplace_back();
    }
    buckets[last.bucket].push_back(i);
    last.room -= bytes;
  }
  return buckets;
}

}  // namespace

Tensor sum_of(const Tensor& parts) { return in_pairs(parts, parts.dtype() == bool_ ? maximum : add); }
Tensor product_of(const Tensor& parts) {
  return in_pairs(parts, parts.dtype() == bool_ ? minimum : multiply);
}
Tensor greatest_of(const Tensor& parts) { return in_pairs(parts, maximum); }
Tensor least_of(const Tensor& parts) { return in_pairs(parts, minimum); }

Tensor mean_of(const Tensor& parts) {
  if (!is_inexact(parts.dtype())) return floored_mean(parts);
  const Tensor total = sum_of(ops::cast(parts, ops::working_dtype(parts.dtype())));
  const Tensor mean = ops::cast(total / parts.shape()[0], parts.dtype());
  return ops::standing_for(mean, where(least_of(parts == parts[0]), parts[0], mean));
}

Tensor reduced(const std::string& purpose, const Tensor& x, Fold fold) {
  if (size() == 1) return asarray(x);
  if (type_of(x).bytes() <= most_gathered_bytes / size()) return fold(stacked(purpose, x));
  // Each rank folds one share of the elements, and tells the others.
  const std::string whole = purpose_for(purpose, x);
  const Shares shares = even_shares(x.size());
  const std::int64_t own = own_count(shares);
  const Tensor parts = exchanged(whole, ops::reshaped(x, {x.size()}), shares, same_for_all(own));
  const Tensor share = fold(ops::reshaped(parts, {size(), own}));
  return ops::reshaped(gathered("the second half of " + whole, share, shares), x.shape());
}

Tensors averaged(std::string_view purpose, const Tensors& tensors) {
  // Buckets ignore devices, so that ranks which place their tensors differently still agree on them.
  const trace::Within within(trace::mixing_devices);
  Tensors means(tensors.size());
  for (const std::vector<std::size_t>& bucket : buckets_of(tensors)) {
    Tensors pieces;
    std::string contents;
    for (const std::size_t i : bucket) {
      pieces.push_back(ops::reshaped(tensors[i], {tensors[i].size()}));
      contents += to_string(tensors[i].shape());
    }
    const Tensor mean = reduced(fmt::format("{}, with the shapes {} in a bucket", purpose, contents),
                                ops::concatenated(pieces, 0), mean_of);
    std::int64_t start = 0;
    for (const std::size_t i : bucket) {
      means[i] = ops::reshaped(ops::slice(mean, 0, start, tensors[i].size()), tensors[i].shape());
      means[i] = ops::moved(means[i], device_of(tensors[i]));
      start += tensors[i].size();
    }
  }
  return means;
}

}  // namespace jacana::distribute
