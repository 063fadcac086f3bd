// A cost function for Ceres, whose residuals and Jacobian are compiled code that writes into Ceres's arrays.
#include <ceres/cost_function.h>
#include <ceres/problem.h>
#include <ceres/solver.h>

#include <array>
#include <iostream>
#include <jacana/jacana.hpp>

namespace jc = jacana;

namespace {

/// For one block of parameters. Ceres never evaluates a residual block on two threads at once, so each block
/// needs a cost of its own. Copies of a `CompiledFunction` share its code.
class CompiledCost : public ceres::CostFunction {
 public:
  CompiledCost(const jc::Function& residuals, int parameters)
      : values_(residuals, {jc::zeros({parameters})}),
        with_jacobian_(jc::value_and_jacobian(residuals), {jc::zeros({parameters})}) {
    mutable_parameter_block_sizes()->push_back(parameters);
    set_num_residuals(static_cast<int>(jc::element_count(values_.outputs()[0].shape)));
  }

  bool Evaluate(const double* const* parameters, double* residuals, double** jacobians) const override {
    const std::int64_t rows = num_residuals();
    const std::int64_t columns = parameter_block_sizes()[0];
    if (jacobians == nullptr || jacobians[0] == nullptr) {
      values_.run({{parameters[0], columns}}, {{residuals, rows}});
    } else {
      // Both libraries store a Jacobian row by row.
      with_jacobian_.run({{parameters[0], columns}}, {{residuals, rows}, {jacobians[0], rows * columns}});
    }
    return true;
  }

 private:
  mutable jc::CompiledFunction values_;
  mutable jc::CompiledFunction with_jacobian_;
};

}  // namespace

int main() {
  const jc::Tensor t = jc::linspace(0, 4, 200);
  const auto wave = [&](const jc::Tensor& b) { return b[0] * exp(-b[1] * t) * cos(b[2] * t); };
  const jc::Tensor truth = jc::asarray({2.0, 0.5, 3.0});
  const jc::Tensor observed = wave(truth);

  std::array b = {1.0, 1.0, 2.5};
  CompiledCost cost([&](const jc::Tensor& guess) { return wave(guess) - observed; }, b.size());
  ceres::Problem::Options borrowing;
  borrowing.cost_function_ownership = ceres::DO_NOT_TAKE_OWNERSHIP;
  ceres::Problem problem(borrowing);
  problem.AddResidualBlock(&cost, nullptr, b.data());

  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_QR;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);

  const jc::Tensor found = jc::copy_from(b.data(), {3}, jc::float64);
  std::cout << summary.BriefReport() << "\nb = " << found << '\n';
  return max(abs(found - truth)).item() < 1e-6 ? 0 : 1;
}
