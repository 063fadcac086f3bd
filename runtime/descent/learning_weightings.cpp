#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/nn.hpp"
#include "kernels/routines/descent/weights.hpp"
#include "runtime/descent/rules.hpp"
#include "runtime/descent/solver.hpp"

// Weightings that carry their weights from one call to the next.
namespace jacana::jd {
namespace {

/// Runs a solver whose first operand is the last weights, and whose result is the next.
Tensor advance(const Cell& weights, const Tensor& matrix, SolverCall call, Transaction& changes) {
  const Tensor before = weights.read_or(full({rows_of(matrix)}, equal_weight(rows_of(matrix))));
  call.operands.insert(call.operands.begin(), before);
  Tensor after = solve(matrix, call)[0];
  weights.write(changes, where(all_finite(after), after, before));
  return after;
}

WeightingRule modo_rule(const MoDoOptions& options) {
  check_positive("MoDo", "gamma", options.gamma);
  check_not_negative("MoDo", "rho", options.rho);
  WeightingRule rule{.name = "MoDo"};
  const Cell weights(rule.state, "weights", {-1});
  rule.weigh = [=](const Tensor& cross, Transaction& changes) {
    const Solver solver = [](const Problem& x) {
      return Solution{solvers::modo(x.matrix, x.operands[0], x.parameters[0], x.parameters[1])};
    };
    return advance(weights, cross, {"MoDo", solver, {options.gamma, options.rho}}, changes);
  };
  return rule;
}

WeightingRule sdmgrad_rule(const SDMGradOptions& options) {
  const solvers::Vector parameters{options.lr, options.momentum, static_cast<double>(options.n_iter)};
  check_positive("SDMGrad", "lr", options.lr);
  check_fraction("SDMGrad", "momentum", options.momentum);
  check_positive("SDMGrad", "n_iter", parameters[2]);
  check_not_negative("SDMGrad", "lambda_", options.lambda_);
  const RowValues preference("SDMGrad", "pref_vector", options.pref_vector);
  WeightingRule rule{.name = "SDMGrad"};
  const Cell weights(rule.state, "weights", {-1});
  rule.weigh = [=, lambda = options.lambda_](const Tensor& cross, Transaction& changes) {
    const Solver solver = [](const Problem& x) {
      return Solution{solvers::sdmgrad(x.matrix, x.operands[0], x.operands[1],
                                       {x.parameters[0], x.parameters[1], x.count(2)})};
    };
    const Tensor offset = lambda * preference.for_rows(rows_of(cross), equal_weight(rows_of(cross)));
    return (advance(weights, cross, {"SDMGrad", solver, parameters, {offset}}, changes) + offset) /
           (1 + lambda);
  };
  return rule;
}

WeightingRule crmogm_rule(const Weighting& inner, const CRMOGMOptions& options) {
  constexpr int deepest = 100;
  check_fraction("CRMOGM", "alpha", options.alpha);
  const RowValues initial("CRMOGM", "initial_weights", options.initial_weights);
  const WeightingRule& wrapped = inner.internal();
  if (wrapped.depth >= deepest)
    throw ValueError(fmt::format("CRMOGM: weightings are nested more than {} deep. Use fewer.", deepest));
  WeightingRule rule{.name = "CRMOGM",
                     .takes_square = wrapped.takes_square,
                     .state = wrapped.state,
                     .depth = wrapped.depth + 1};
  for (state::Entry& entry : rule.state) entry.name.insert(0, "weighting.");
  const Cell average(rule.state, "weights", {-1});
  const Cell calls(rule.state, "calls");
  rule.weigh = [=, alpha = options.alpha](const Tensor& matrix, Transaction& changes) {
    const std::int64_t rows = rows_of(matrix);
    average.check_rows("CRMOGM", rows);
    const Tensor stored = average.read_or(initial.for_rows(rows));
    const Tensor count = calls.count();
    const Tensor latest = astype(stop_gradient(inner.internal()(matrix, changes)), float64);
    const Tensor before = initial.given() ? stored : where(count == 0, latest, stored);
    Tensor after = (alpha * before) + ((1 - alpha) * latest);
    const Tensor valid = all_finite(after);
    average.write(changes, where(valid, after, stored));
    calls.write(changes, where(valid, count + 1, count));
    return after;
  };
  return rule;
}

WeightingRule excess_rule(const ExcessMTLOptions& options) {
  check_positive("ExcessMTL", "robust_step_size", options.robust_step_size);
  check_not_negative("ExcessMTL", "n_warmup_steps", static_cast<double>(options.n_warmup_steps));
  WeightingRule rule{.name = "ExcessMTL", .takes_square = false};
  const Cell squares_cell(rule.state, "squares", {-1, -1});
  const Cell log_weights_cell(rule.state, "log_weights", {-1});
  const Cell baseline_cell(rule.state, "baseline", {-1});
  const Cell calls(rule.state, "calls");
  rule.weigh = [=](const Tensor& jacobian, Transaction& changes) {
    constexpr double guard = 1e-7;
    const Tensor held = squares_cell.read();
    const bool continues = held.defined() && held.shape() == jacobian.shape();
    const auto recalled = [&](const Cell& cell, const Shape& shape) {
      return continues ? cell.read_or(zeros(shape)) : zeros(shape);
    };
    const Tensor squares = recalled(squares_cell, jacobian.shape());
    const Tensor log_weights = recalled(log_weights_cell, {rows_of(jacobian)});
    const Tensor baseline = recalled(baseline_cell, {rows_of(jacobian)});
    const Tensor count = recalled(calls, {});

    const Tensor latest = square(astype(stop_gradient(jacobian), float64));
    const Tensor next_squares = squares + latest;
    const Tensor risk = sum(latest / sqrt(next_squares + guard), {.axis = 1});
    // With no warm-up the first call sets the baseline, and also takes a step by the risk itself.
    const auto measuring_calls = static_cast<double>(std::max<std::int64_t>(options.n_warmup_steps, 1));
    const Tensor measuring = count < measuring_calls;
    const Tensor first_step = options.n_warmup_steps == 0 ? risk : zeros_like(risk);
    const Tensor step = where(measuring, first_step, risk / (baseline + guard));
    const Tensor next_log_weights = nn::log_softmax(log_weights + (options.robust_step_size * step));

    const Tensor valid = all_finite(next_squares);
    squares_cell.write(changes, where(valid, next_squares, squares));
    log_weights_cell.write(changes, where(valid, next_log_weights, log_weights));
    baseline_cell.write(changes, where(valid & measuring, baseline + (risk / measuring_calls), baseline));
    calls.write(changes, where(valid, count + 1, count));
    return where(valid, exp(next_log_weights), std::numeric_limits<double>::quiet_NaN());
  };
  return rule;
}

}  // namespace

MoDoWeighting::MoDoWeighting(const MoDoOptions& options) : Weighting(modo_rule(options)) {}

SDMGradWeighting::SDMGradWeighting(const SDMGradOptions& options) : Weighting(sdmgrad_rule(options)) {}

CRMOGMWeighting::CRMOGMWeighting(const Weighting& weighting, const CRMOGMOptions& options)
    : Weighting(crmogm_rule(weighting, options)) {}

ExcessMTLWeighting::ExcessMTLWeighting(const ExcessMTLOptions& options) : Weighting(excess_rule(options)) {}

}  // namespace jacana::jd
