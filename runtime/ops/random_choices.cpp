// Draws from discrete distributions.
#include <fmt/core.h>

#include <limits>

#include "jacana/creation.hpp"
#include "jacana/everyday.hpp"
#include "jacana/indexing.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/random.hpp"
#include "jacana/reduction.hpp"
#include "jacana/sorting.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/context.hpp"
#include "runtime/core/lists.hpp"
#include "runtime/primitives/failure.hpp"
#include "runtime/primitives/gather.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/rule_parts.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::random {
namespace {

using namespace ops;

/// `x`, but reading it raises unless `valid`, a bool scalar, holds.
Tensor provided(std::string_view operation, const Tensor& x, const Tensor& valid, std::string message) {
  return unless_failed({x}, {operation, {std::move(message)}, cast(~valid, int32), literal(0, float64)},
                       true)[0];
}

/// The position of the greatest of `logits` plus this noise is a draw from their softmax.
Tensor gumbel_noise(const Tensor& key, const Shape& shape) {
  // Half a step up, so that neither logarithm is infinite.
  return -log(-log(maximum(uniform(key, shape), 0x1p-54)));
}

Tensor positions_by_weight(const Tensor& key, const Tensor& p, std::int64_t extent, std::int64_t count,
                           bool replace) {
  if (p.shape() != Shape{extent}) {
    throw ShapeError(
        fmt::format("random.choice: p has the shape {}, but needs one weight for each of {} items.",
                    to_string(p.shape()), extent));
  }
  const Tensor given = astype(stop_gradient(promote("random.choice", Domain::floating, {p})[0]), float64);
  const std::int64_t needed = replace ? 1 : count;
  const Tensor weights = provided(
      "random.choice", given, all(given >= 0) & isfinite(sum(given)) & (count_nonzero(given) >= needed),
      fmt::format("p must be finite and not negative, and at least {} of its weights positive.", needed));
  if (!replace) return top_k(log(weights) + gumbel_noise(key, {extent}), count).indices;
  // Only items with a weight have a total to find, however the running sum rounds.
  const Tensor last = max(where(weights > 0, iota(extent), 0));
  const Tensor totals = cumulative_sum(weights);
  return minimum(searchsorted(totals, uniform(key, {count}) * totals[-1], {.side = "right"}), last);
}

}  // namespace

Tensor bernoulli(const Tensor& key, const Tensor& p, const std::optional<Shape>& shape) {
  const trace::Within within("random.bernoulli");
  const Tensor chance = stop_gradient(promote("random.bernoulli", Domain::floating, {p})[0]);
  const Shape extents = shape.value_or(p.shape());
  check_broadcasts("random.bernoulli", p.shape(), extents);
  const std::optional<std::complex<double>> known = known_scalar(p);
  if (known && !(known->real() >= 0 && known->real() <= 1))
    throw ValueError(fmt::format("random.bernoulli: p is {}, but must lie between 0 and 1.", known->real()));
  const Tensor checked =
      known ? p
            : provided("random.bernoulli", chance, all((chance >= 0) & (chance <= 1)),
                       "p must lie between 0 and 1. For logits, pass special.expit of them.");
  // One block of the generator gives 64 bits for the price of 32, and a rare event needs them.
  return uniform(key, extents) < astype(checked, float64);
}

Tensor categorical(const Tensor& key, const Tensor& logits, const CategoricalOptions& options) {
  const trace::Within within("random.categorical");
  const int axis = checked_axis("random.categorical", options.axis, logits.ndim());
  const Tensor scores = moveaxis(
      astype(stop_gradient(promote("random.categorical", Domain::floating, {logits})[0]), float64), axis, -1);
  const std::int64_t classes = scores.shape().back();
  if (classes == 0) {
    throw ShapeError(fmt::format("random.categorical: the shape {} has no class to draw along axis {}.",
                                 to_string(logits.shape()), axis));
  }
  const Shape batch = trace::head(scores.shape(), scores.ndim() - 1);
  const Shape shape = options.shape.value_or(batch);
  check_broadcasts("random.categorical", batch, shape);
  const Tensor greatest = max(scores, {-1, true});
  const Tensor offsets = provided("random.categorical", greatest, all(isfinite(greatest)),
                                  "each line of logits needs a finite one, and may hold no NaN or +inf.");
  return argmax((scores - offsets) + gumbel_noise(key, trace::joined(shape, Shape{classes})), {-1});
}

Tensor choice(const Tensor& key, const Tensor& a, const Shape& shape, const ChoiceOptions& options) {
  const trace::Within within("random.choice");
  const bool is_count = a.ndim() == 0 && is_integer(a.dtype());
  if (is_count) check_not_traced("random.choice", a);
  const int axis = is_count ? 0 : checked_axis("random.choice", options.axis, a.ndim());
  const std::int64_t extent = is_count ? a.item<std::int64_t>() : a.shape()[axis];
  check_type("random.choice", {int64, shape});
  const std::int64_t count = element_count(shape);
  if (extent < (options.replace ? std::min<std::int64_t>(count, 1) : count)) {
    throw ValueError(fmt::format("random.choice: {} items are too few for {} draws {} replacement.", extent,
                                 count, options.replace ? "with" : "without"));
  }
  Tensor positions;
  if (count == 0) {
    positions = iota(0);
  } else if (options.p) {
    positions = positions_by_weight(key, *options.p, extent, count, options.replace);
  } else {
    positions =
        options.replace ? integers(key, {count}, 0, extent) : top_k(uniform(key, {extent}), count).indices;
  }
  positions = reshaped(positions, shape);
  return is_count ? positions : take(a, positions, {axis});
}

}  // namespace jacana::random
