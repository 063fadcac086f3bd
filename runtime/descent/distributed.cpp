#include <fmt/ranges.h>

#include <algorithm>

#include "jacana/creation.hpp"
#include "jacana/distribute.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/products.hpp"
#include "runtime/collectives/reduce.hpp"
#include "runtime/descent/jac_to_grad.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::distribute {
namespace {

using jd::AggregatorRule;

/// A Jacobian whose rows, or whose terms, lie on different ranks.
class SharedJacobian {
 public:
  SharedJacobian(const jd::Blocks& own, bool is_mean, std::string_view aggregator)
      : blocks_(own),
        own_(stop_gradient(own.matrix())),
        is_mean_(is_mean),
        columns_(even_shares(own_.shape()[1])) {
    purpose_ = fmt::format("jac_to_grad ({}, {}) of {} {} columns", aggregator, is_mean ? "mean" : "concat",
                           own_.shape()[1], to_string(own_.dtype()));
    const std::int64_t rows = jd::rows_of(own_);
    rows_ = is_mean ? same_for_all(rows)
                    : counts_of_all(purpose_ +
                                        ", counting rows (under jit, all ranks must trace together: "
                                        "pass the total as an int)",
                                    rows);
    purpose_ += fmt::format(" and {} rows", fmt::join(rows_, " + "));
    if (row_count() == 0)
      throw ShapeError("jac_to_grad: no rank has a .jac with a row. Call backward first.");
  }

  AggregatorRule::Result aggregated(const AggregatorRule& rule, state::Transaction& changes) const {
    if (rule.apply_to_shard)
      return {blocks_.split(joined(rule.apply_to_shard(shard(), changes))), std::nullopt};
    if (rule.route == AggregatorRule::Route::direct)
      return {blocks_.split(common(rule.apply(whole(), changes))), std::nullopt};

    const auto weights_for = [&](const Tensor& matrix) {
      return ops::moved(common(astype(rule.apply(matrix, changes), own_.dtype())), device_of(own_));
    };
    if (rule.route == AggregatorRule::Route::weighs_gramian) {
      const Tensor own_columns = shard().matrix;
      const Tensor term = matmul(own_columns, transpose(own_columns));
      const Tensor weights = weights_for(reduced(purpose_ + ", for a Gramian", term, sum_of));
      return {blocks_.split(joined(matmul(weights, own_columns))), weights};
    }
    const bool counts_rows = rule.weighting && rule.weighting->internal().ignores_values;
    const Tensor weights =
        weights_for(counts_rows ? zeros({row_count(), 0}, {.dtype = own_.dtype()}) : whole());
    const Tensor own_weights =
        is_mean_ ? weights : ops::slice(weights, 0, own_start(rows_), own_count(rows_));
    const Tensor direction =
        reduced(purpose_ + ", for a direction", matmul(own_weights, own_), is_mean_ ? mean_of : sum_of);
    return {blocks_.split(direction), weights};
  }

 private:
  std::int64_t row_count() const { return is_mean_ ? rows_[0] : total_of(rows_); }

  /// Random aggregators need not have the same seed on all ranks, so rank 0 decides.
  Tensor common(const Tensor& x) const { return copied_from(0, purpose_ + ", for rank 0's choice", x); }

  Tensor joined(const Tensor& piece) const {
    return gathered(purpose_ + ", joining the shards", astype(piece, own_.dtype()), columns_);
  }

  /// All rows of this rank's share of the columns.
  jd::Shard shard() const {
    const std::int64_t width = own_count(columns_);
    Tensors pieces;
    Shares sent;
    Shares received;
    std::int64_t start = 0;
    for (int peer = 0; peer < size(); start += columns_[peer++]) {
      sent.push_back(own_count(rows_) * columns_[peer]);
      received.push_back(rows_[peer] * width);
      pieces.push_back(ops::reshaped(ops::slice(own_, 1, start, columns_[peer]), {sent.back()}));
    }
    const Tensor found = exchanged(purpose_, ops::concatenated(pieces, 0), sent, received);
    return {.matrix = is_mean_ ? mean_of(ops::reshaped(found, {size(), row_count(), width}))
                               : ops::reshaped(found, {row_count(), width}),
            .start = own_start(columns_),
            .columns = total_of(columns_),
            .position = rank(),
            .joined = [this](const Tensor& piece) { return joined(piece); },
            .stacked = [this](const Tensor& x) { return stacked(purpose_ + ", for a summary", x); }};
  }

  /// The whole Jacobian on every rank, for an aggregator that cannot work on shards.
  Tensor whole() const {
    return is_mean_ ? reduced(purpose_, own_, mean_of) : gathered(purpose_, own_, rows_);
  }

  const jd::Blocks& blocks_;
  Tensor own_;
  bool is_mean_;
  Shares columns_;
  Shares rows_;
  std::string purpose_;
};

/// A rank whose share of a batch is empty has no loss to call `backward` for.
Tensors own_jacobians(const jd::Variables& variables) {
  const auto has_jac = [](const Variable& variable) { return variable.jac().has_value(); };
  if (variables.empty() || std::ranges::any_of(variables, has_jac)) return jd::jacobians_of(variables);
  Tensors blocks;
  for (const Variable& variable : variables)
    blocks.push_back(
        zeros(trace::joined(Shape{0}, variable.shape()), {variable.true_dtype(), variable.device()}));
  return blocks;
}

}  // namespace

std::optional<Tensor> jac_to_grad(const jd::Variables& params, const jd::Aggregator& aggregator,
                                  const JacToGradOptions& options) {
  if (options.rows != "concat" && options.rows != "mean")
    throw ValueError(fmt::format("jac_to_grad: rows is '{}'. Choose concat or mean.", options.rows));
  if (size() == 1) return jd::jac_to_grad(params, aggregator, {.retain_jac = options.retain_jac});
  const AggregatorRule& rule = aggregator.internal();
  const auto aggregate = [&](const jd::Blocks& own, state::Transaction& changes) {
    const trace::Within within(trace::mixing_devices);
    return SharedJacobian(own, options.rows == "mean", rule.name).aggregated(rule, changes);
  };
  const jd::Variables variables = state::distinct(params);
  return jd::add_to_grads(variables, own_jacobians(variables), options.retain_jac, aggregate);
}

}  // namespace jacana::distribute
