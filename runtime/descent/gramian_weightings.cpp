#include <fmt/core.h>

#include "jacana/dtype_info.hpp"
#include "kernels/routines/descent/weights.hpp"
#include "runtime/descent/rules.hpp"
#include "runtime/descent/solver.hpp"

// Weightings that are functions of the Gramian, and have no state.
namespace jacana::jd {
namespace {

using solvers::Vector;

WeightingRule stateless(std::string_view name, TensorFunction weigh) {
  return {.name = name, .weigh = [weigh = std::move(weigh)](const Tensor& gramian, Transaction& /*changes*/) {
            return weigh(gramian);
          }};
}

WeightingRule solving(SolverCall call) {
  return stateless(call.name, [call](const Tensor& gramian) { return solve(gramian, call)[0]; });
}

/// The solver's one operand is the preferences.
WeightingRule solving(SolverCall call, const std::optional<Tensor>& pref_vector) {
  const RowValues preference(call.name, "pref_vector", pref_vector);
  return stateless(call.name, [call, preference](const Tensor& gramian) {
    SolverCall whole = call;
    whole.operands = {preference.for_rows(rows_of(gramian), equal_weight(rows_of(gramian)))};
    return solve(gramian, whole)[0];
  });
}

template <auto project>
WeightingRule projection_rule(std::string_view name, const ProjectionOptions& options) {
  const Solver solver = [](const Problem& x) {
    return Solution{project(x.matrix, x.operands[0], {x.parameters[0], x.parameters[1]})};
  };
  const auto [norm_eps, reg_eps] = options.projector.options();
  return solving({name, solver, {norm_eps, reg_eps}}, options.pref_vector);
}

WeightingRule mgda_rule(const MGDAOptions& options) {
  const auto max_iters = static_cast<double>(options.max_iters);
  check_positive("MGDA", "epsilon", options.epsilon);
  check_positive("MGDA", "max_iters", max_iters);
  const Solver solver = [](const Problem& x) {
    return Solution{solvers::mgda(x.matrix, x.parameters[0], x.count(1))};
  };
  return solving({"MGDA", solver, {options.epsilon, max_iters}});
}

WeightingRule cagrad_rule(double c, const CAGradOptions& options) {
  check_not_negative("CAGrad", "c", c);
  check_not_negative("CAGrad", "norm_eps", options.norm_eps);
  const Solver solver = [](const Problem& x) {
    return Solution{solvers::cagrad(x.matrix, x.parameters[0], x.parameters[1])};
  };
  return solving({"CAGrad", solver, {c, options.norm_eps}});
}

WeightingRule fairgrad_rule(double alpha, const FairGradOptions& options) {
  check_not_negative("FairGrad", "alpha", alpha);
  const auto max_iters = static_cast<double>(options.max_iters.value_or(0));
  if (options.max_iters) check_positive("FairGrad", "max_iters", max_iters);
  const Solver solver = [](const Problem& x) {
    constexpr std::int64_t steps_per_row = 100;
    if (x.parameters[0] == 0) return Solution{solvers::uniform_weights(x.matrix.size)};
    const std::int64_t steps = x.count(1) > 0 ? x.count(1) : steps_per_row * x.matrix.size;
    return Solution{solvers::fair_weights(x.matrix, x.parameters[0], steps)};
  };
  return solving({"FairGrad", solver, {alpha, max_iters}});
}

Tensor imtlg_weights(const Tensor& gramian) {
  const Solver solver = [](const Problem& x) { return Solution{solvers::imtlg(x.matrix, x.parameters[0])}; };
  return solve(gramian, {"IMTLG", solver, {finfo(gramian.dtype()).eps}})[0];
}

solvers::CommonScale scale_named(std::string_view mode) {
  if (mode == "min") return solvers::CommonScale::least;
  if (mode == "median") return solvers::CommonScale::median;
  if (mode == "rmse") return solvers::CommonScale::mean;
  throw ValueError(fmt::format("AlignedMTL: scale_mode must be 'min', 'median' or 'rmse', not '{}'.", mode));
}

WeightingRule aligned_rule(const AlignedMTLOptions& options) {
  const Solver solver = [](const Problem& x) {
    return Solution{
        solvers::aligned_mtl(x.matrix, x.operands[0], static_cast<solvers::CommonScale>(x.count(0)))};
  };
  return solving({"AlignedMTL", solver, {static_cast<double>(scale_named(options.scale_mode))}},
                 options.pref_vector);
}

WeightingRule krum_rule(std::int64_t n_byzantine, std::int64_t n_selected) {
  const Vector parameters{static_cast<double>(n_byzantine), static_cast<double>(n_selected)};
  check_not_negative("Krum", "n_byzantine", parameters[0]);
  check_positive("Krum", "n_selected", parameters[1]);
  return stateless("Krum", [=](const Tensor& gramian) {
    const std::int64_t rows = rows_of(gramian);
    if (rows - 3 < n_byzantine || rows < n_selected) {
      throw ValueError(
          fmt::format("Krum: {} rows are too few. It needs n_byzantine + 3 = {} + 3, and n_selected = {}.",
                      rows, n_byzantine, n_selected));
    }
    const Solver solver = [](const Problem& x) {
      return Solution{solvers::krum(x.matrix, x.matrix.size - x.count(0) - 2, x.count(1))};
    };
    return solve(gramian, {"Krum", solver, parameters})[0];
  });
}

}  // namespace

QuadprogProjector::QuadprogProjector(const Options& options) : options_(options) {
  check_not_negative("QuadprogProjector", "norm_eps", options.norm_eps);
  check_not_negative("QuadprogProjector", "reg_eps", options.reg_eps);
}

UPGradWeighting::UPGradWeighting(const ProjectionOptions& options)
    : Weighting(projection_rule<solvers::upgrad>("UPGrad", options)) {}

DualProjWeighting::DualProjWeighting(const ProjectionOptions& options)
    : Weighting(projection_rule<solvers::dual_projection>("DualProj", options)) {}

MGDAWeighting::MGDAWeighting(const MGDAOptions& options) : Weighting(mgda_rule(options)) {}

CAGradWeighting::CAGradWeighting(double c, const CAGradOptions& options)
    : Weighting(cagrad_rule(c, options)) {}

FairGradWeighting::FairGradWeighting(double alpha, const FairGradOptions& options)
    : Weighting(fairgrad_rule(alpha, options)) {}

IMTLGWeighting::IMTLGWeighting() : Weighting(stateless("IMTLG", imtlg_weights)) {}

AlignedMTLWeighting::AlignedMTLWeighting(const AlignedMTLOptions& options)
    : Weighting(aligned_rule(options)) {}

KrumWeighting::KrumWeighting(std::int64_t n_byzantine, const KrumOptions& options)
    : Weighting(krum_rule(n_byzantine, options.n_selected)) {}

}  // namespace jacana::jd
