#include "runtime/descent/rules.hpp"

#include <fmt/core.h>

#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/variables/savepoint.hpp"

namespace jacana::jd {
namespace {

AggregatorRule weighing_by(const Weighting& weighting, AggregatorRule::Route route) {
  const WeightingRule& rule = weighting.internal();
  const auto weigh = [weighting](const Tensor& matrix, Transaction& changes) {
    return weighting.internal()(matrix, changes);
  };
  return {rule.name, route, weigh, rule.state, weighting};
}

Shard only_shard(const Tensor& matrix) {
  const auto stacked = [](const Tensor& x) { return expand_dims(x); };
  return {.matrix = matrix, .columns = matrix.shape()[1], .joined = std::identity(), .stacked = stacked};
}

/// `compute(changes)`, whose changes are made only if its result can be had.
Tensor committed(std::string_view name, const std::function<Tensor(Transaction&)>& compute) {
  state::Savepoint savepoint;
  Transaction changes(name);
  Tensor result = compute(changes);
  changes.commit({result});
  savepoint.keep();
  return result;
}

}  // namespace

Tensor WeightingRule::operator()(const Tensor& matrix, Transaction& changes) const {
  if (takes_square && rows_of(matrix) != matrix.shape()[1]) {
    throw ShapeError(fmt::format("{}: its weighting takes a square matrix such as J @ J.T, not the shape {}.",
                                 name, to_string(matrix.shape())));
  }
  const trace::Within within(trace::mixing_devices);
  return ops::moved(weigh(matrix, changes), device_of(matrix));
}

AggregatorRule::Result AggregatorRule::operator()(const Blocks& jacobian, Transaction& changes) const {
  const trace::Within within(trace::mixing_devices);
  const Tensor matrix = route == Route::weighs_gramian ? jacobian.gramian() : jacobian.matrix();
  const Tensor result = apply ? apply(matrix, changes) : apply_to_shard(only_shard(matrix), changes);
  if (route == Route::direct) return {jacobian.split(result), std::nullopt};
  const Tensor weights = astype(result, jacobian.dtype());
  return {jacobian.combined(weights), weights};
}

Weighting::Weighting(WeightingRule rule) : rule_(std::make_shared<const WeightingRule>(std::move(rule))) {}

std::shared_ptr<const WeightingRule> Weighting::rule_calling(TensorFunction f) {
  const auto weigh = [f = std::move(f)](const Tensor& matrix, Transaction& /*changes*/) {
    return checked_result("weighting", f(matrix), rows_of(matrix), "row");
  };
  return std::make_shared<const WeightingRule>(
      WeightingRule{.name = "weighting", .takes_square = false, .weigh = weigh});
}

Tensor Weighting::operator()(const Tensor& matrix) const {
  check_matrix(rule_->name, matrix);
  if (rule_->takes_square && is_complex(matrix.dtype())) {
    throw TypeError(fmt::format("{}: its weighting takes a real matrix, not {}. Use real(J @ conj(J).T).",
                                rule_->name, to_string(matrix.dtype())));
  }
  const DType dtype = is_inexact(matrix.dtype()) ? real_dtype(matrix.dtype()) : float64;
  return committed(rule_->name, [&](Transaction& changes) {
    return astype((*rule_)(Blocks({matrix}).matrix(), changes), dtype);
  });
}

void Weighting::reset() const { reset_state(rule_->state); }

void Weighting::list_state(state::Entries& entries) const {
  entries.insert(entries.end(), rule_->state.begin(), rule_->state.end());
}

Aggregator::Aggregator(AggregatorRule rule)
    : rule_(std::make_shared<const AggregatorRule>(std::move(rule))) {}

std::shared_ptr<const AggregatorRule> Aggregator::rule_calling(TensorFunction f) {
  const auto apply = [f = std::move(f)](const Tensor& matrix, Transaction& /*changes*/) {
    return checked_result("aggregator", f(matrix), matrix.shape()[1], "column");
  };
  return std::make_shared<const AggregatorRule>(AggregatorRule{.name = "a plain function", .apply = apply});
}

Tensor Aggregator::operator()(const Tensor& jacobian) const {
  check_matrix(rule_->name, jacobian);
  return committed(rule_->name,
                   [&](Transaction& changes) { return (*rule_)(Blocks({jacobian}), changes).pieces[0]; });
}

void Aggregator::reset() const { reset_state(rule_->state); }

std::optional<Weighting> Aggregator::weighting() const { return rule_->weighting; }

void Aggregator::list_state(state::Entries& entries) const {
  entries.insert(entries.end(), rule_->state.begin(), rule_->state.end());
}

WeightedAggregator::WeightedAggregator(const Weighting& weighting)
    : Aggregator(weighing_by(weighting, AggregatorRule::Route::weighs_jacobian)) {}

GramianWeightedAggregator::GramianWeightedAggregator(const Weighting& gramian_weighting)
    : Aggregator(weighing_by(gramian_weighting, AggregatorRule::Route::weighs_gramian)) {}

}  // namespace jacana::jd
