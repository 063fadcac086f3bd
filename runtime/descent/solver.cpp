#include "runtime/descent/solver.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "jacana/elementwise.hpp"
#include "jit/base/ieee_mode.hpp"
#include "runtime/primitives/host_call.hpp"

namespace jacana::jd {
namespace {

class SolverRoutine : public ir::Routine {
 public:
  SolverRoutine(const SolverCall& call, Types inputs, Types results)
      : name_(call.name),
        solver_(call.solver),
        parameters_(call.parameters),
        inputs_(std::move(inputs)),
        results_(std::move(results)) {}

  std::string name() const override {
    std::string text(name_);
    for (const double parameter : parameters_) text += fmt::format(" {}", parameter);
    return text;
  }

  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    const base::IeeeMode mode;
    try {
      const Solution results = results_for(inputs);
      for (std::size_t i = 0; i < results_.size(); ++i)
        std::copy_n(results[i].begin(), results_[i].size(), static_cast<double*>(outputs[i]));
    } catch (const std::bad_alloc&) {
      throw MemoryError(fmt::format("{}: there is no room to weigh {} rows. Use fewer losses.", name_,
                                    inputs_[0].shape[0]));
    }
  }

 private:
  Solution results_for(std::span<const void* const> inputs) const {
    Problem problem{.matrix = {static_cast<const double*>(inputs[0]), inputs_[0].shape[0]},
                    .parameters = parameters_};
    bool finite = true;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const solvers::Values values(static_cast<const double*>(inputs[i]), inputs_[i].size());
      finite = finite && std::ranges::all_of(values, [](double x) { return std::isfinite(x); });
      if (i > 0) problem.operands.push_back(values);
    }
    if (finite) return solver_(problem);
    Solution failures;
    for (const TensorType& type : results_) failures.push_back(solvers::failure(type.size()));
    return failures;
  }

  std::string_view name_;
  Solver solver_;
  solvers::Vector parameters_;
  Types inputs_;
  Types results_;
};

}  // namespace

solvers::Index Problem::count(std::size_t parameter) const {
  return static_cast<solvers::Index>(std::min(parameters[parameter], 0x1p62));
}

Tensors solve(const Tensor& matrix, const SolverCall& call) {
  Tensors inputs{matrix};
  inputs.insert(inputs.end(), call.operands.begin(), call.operands.end());
  for (Tensor& input : inputs) input = astype(stop_gradient(input), float64);
  Types results{{float64, {matrix.shape()[0]}}};
  for (const Shape& shape : call.more_results) results.push_back({float64, shape});
  return ops::call_routine(call.name, std::make_shared<const SolverRoutine>(call, types_of(inputs), results),
                           inputs, results);
}

}  // namespace jacana::jd
