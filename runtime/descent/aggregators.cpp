#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "jacana/creation.hpp"
#include "jacana/dtype_info.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/linalg.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/random.hpp"
#include "jacana/reduction.hpp"
#include "jacana/sorting.hpp"
#include "kernels/routines/descent/weights.hpp"
#include "kernels/routines/linalg/tolerance.hpp"
#include "runtime/descent/rules.hpp"
#include "runtime/descent/solver.hpp"
#include "runtime/primitives/views.hpp"

// The aggregators that have no weighting of their own.
namespace jacana::jd {
namespace {

/// Gives the weights to use, and those to keep.
Solution solve_nash(const Problem& x) {
  const double max_norm = x.parameters[0];
  const bool due = std::fmod(x.operands[1][0], x.parameters[1]) == 0;
  const solvers::Vector kept = due ? solvers::fair_weights(x.matrix, 1, x.count(2))
                                   : solvers::Vector(x.operands[0].begin(), x.operands[0].end());
  const double norm = solvers::clamped_sqrt(solvers::dot(kept, solvers::product(x.matrix, kept)));
  solvers::Vector weights(kept.size());
  solvers::add_scaled(weights, max_norm > 0 && norm > max_norm ? max_norm / norm : 1, kept);
  return {weights, kept};
}

AggregatorRule nash_rule(std::int64_t n_tasks, const NashMTLOptions& options) {
  const solvers::Vector parameters{options.max_norm, static_cast<double>(options.update_weights_every),
                                   static_cast<double>(options.optim_niter)};
  check_positive("NashMTL", "n_tasks", static_cast<double>(n_tasks));
  check_not_negative("NashMTL", "max_norm", parameters[0]);
  check_positive("NashMTL", "update_weights_every", parameters[1]);
  check_positive("NashMTL", "optim_niter", parameters[2]);
  AggregatorRule rule{.name = "NashMTL", .route = AggregatorRule::Route::weighs_gramian};
  const Cell weights(rule.state, "weights", {n_tasks});
  const Cell calls(rule.state, "calls");
  rule.apply = [=](const Tensor& gramian, Transaction& changes) {
    if (rows_of(gramian) != n_tasks) {
      throw ShapeError(fmt::format("NashMTL: there are {} rows, but n_tasks is {}. Make one for that many.",
                                   rows_of(gramian), n_tasks));
    }
    const Tensor before = weights.read_or(ones({n_tasks}));
    const Tensor count = calls.count();
    const Tensors found = solve(gramian, {"NashMTL", solve_nash, parameters, {before, count}, {{n_tasks}}});
    const Tensor valid = all_finite(found[1]);
    weights.write(changes, where(valid, found[1], before));
    calls.write(changes, where(valid, count + 1, count));
    return found[0];
  };
  return rule;
}

/// A^+ b for a float64 matrix, without the singular values up to `cutoff` times the largest.
Tensor shortest_solution(const Tensor& a, const Tensor& b, double cutoff) {
  // Going through A A^T is much faster for a wide matrix, but squares the condition number. From this cutoff
  // on, that loses far less than the rounding of float32 elements has lost already.
  constexpr double least_cutoff_to_square = 5e-6;
  if (cutoff < least_cutoff_to_square || rows_of(a) > a.shape()[1])
    return matmul(linalg::pinv(a, {.rtol = cutoff}), b);
  return matmul(matmul(linalg::pinv(matmul(a, transpose(a)), {.rtol = cutoff * cutoff}), b), a);
}

AggregatorRule config_rule(const ConFIGOptions& options) {
  const RowValues preference("ConFIG", "pref_vector", options.pref_vector);
  // The float64 rows may be a rotation of those of the Jacobian, which has this type.
  const auto direction = [=](const Tensor& rows, const TensorType& jacobian) {
    const Tensor wanted = preference.for_rows(rows_of(rows), 1);
    const double epsilon = finfo(jacobian.dtype).eps;
    const double cutoff = kernels::linalg::rank_tolerance(epsilon, std::ranges::max(jacobian.shape));
    const Tensor lengths = linalg::vector_norm(rows, {.axis = 1, .keepdims = true});
    const Tensor units = rows / where(lengths == 0, 1, lengths);
    const Tensor best = shortest_solution(units, wanted, cutoff);
    const Tensor unit = best / maximum(linalg::vector_norm(best), 1e-12);
    return sum(matmul(rows, unit)) * unit;
  };
  const auto apply = [=](const Tensor& matrix, Transaction& /*changes*/) {
    return direction(astype(matrix, float64), type_of(matrix));
  };
  // Each shard is rotated into a triangle. A Gramian would do the same, but square the condition number.
  const auto apply_to_shard = [=](const Shard& shard, Transaction& /*changes*/) {
    const std::int64_t rows = rows_of(shard.matrix);
    const std::int64_t width = shard.matrix.shape()[1];
    const auto [q, r] =
        linalg::qr(ops::embedded(transpose(astype(shard.matrix, float64)), 0, 0, std::max(rows, width)));
    const Tensor rotated = direction(transpose(reshape(shard.stacked(r), {-1, rows})),
                                     {shard.matrix.dtype(), {rows, shard.columns}});
    return ops::slice(matmul(q, ops::slice(rotated, 0, shard.position * rows, rows)), 0, 0, width);
  };
  return {.name = "ConFIG", .apply = apply, .apply_to_shard = apply_to_shard};
}

/// NaN in the columns of `matrix` that are not finite, whose bad entry `direction` may have left out.
Tensor nan_where_not_finite(const Tensor& matrix, const Tensor& direction) {
  return where(all(isfinite(matrix), {.axis = 0}), direction, std::numeric_limits<double>::quiet_NaN());
}

AggregatorRule graddrop_rule(const GradDropOptions& options) {
  const RowValues leak("GradDrop", "leak", options.leak);
  AggregatorRule rule{.name = "GradDrop"};
  const KeyStream keys(rule.state, options.seed);
  rule.apply_to_shard = [=, f = options.f](const Shard& shard, Transaction& changes) {
    const Tensor& matrix = shard.matrix;
    const auto own = [&](const Tensor& whole) {
      return ops::slice(whole, 0, shard.start, matrix.shape()[1]);
    };
    const Tensor leaks = expand_dims(astype(leak.for_rows(rows_of(matrix)), matrix.dtype()), {.axis = 1});
    const Tensor mass = sum(abs(matrix), {.axis = 0});
    const Tensor share = (1 + (sum(matrix, {.axis = 0}) / where(mass == 0, 1, mass))) / 2;
    const Tensor chance =
        f ? own(checked_result("GradDrop", f(shard.joined(share)), shard.columns, "column")) : share;
    const Tensor draws = own(random::uniform(shard.stacked(keys.next(changes))[0], {shard.columns}));
    // A draw may be exactly 0, and a column of one sign must keep it even then.
    const Tensor kept = where(matrix > 0, chance > draws, chance <= draws);
    return nan_where_not_finite(matrix, sum(where(kept, matrix, leaks * matrix), {.axis = 0}));
  };

  return rule;
}

AggregatorRule trimmed_rule(std::int64_t trim) {
  check_not_negative("TrimmedMean", "trim_number", static_cast<double>(trim));
  const auto apply_to_shard = [trim](const Shard& shard, Transaction& /*changes*/) {
    const Tensor& matrix = shard.matrix;
    const std::int64_t rows = rows_of(matrix);
    if (rows - trim <= trim) {
      throw ValueError(fmt::format(
          "TrimmedMean: trimming {} from each end leaves none of {} rows. Lower trim_number.", trim, rows));
    }
    const Tensor middle =
        trim == 0 ? matrix : ops::slice(sort(matrix, {.axis = 0}), 0, trim, rows - (2 * trim));
    return nan_where_not_finite(matrix, mean(middle, {.axis = 0}));
  };

  return {.name = "TrimmedMean", .apply_to_shard = apply_to_shard};
}

}  // namespace

NashMTL::NashMTL(std::int64_t n_tasks, const NashMTLOptions& options)
    : Aggregator(nash_rule(n_tasks, options)) {}

ConFIG::ConFIG(const ConFIGOptions& options) : Aggregator(config_rule(options)) {}

GradDrop::GradDrop(const GradDropOptions& options) : Aggregator(graddrop_rule(options)) {}

TrimmedMean::TrimmedMean(std::int64_t trim_number) : Aggregator(trimmed_rule(trim_number)) {}

}  // namespace jacana::jd
