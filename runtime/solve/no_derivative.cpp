#include "runtime/solve/no_derivative.hpp"

#include <algorithm>

#include "jacana/creation.hpp"
#include "runtime/core/lists.hpp"
#include "runtime/core/recorder.hpp"

namespace jacana::solve {
namespace {

using namespace trace;

/// Its first input, which was computed from the others.
class Fitted : public Primitive {
 public:
  std::string_view name() const override { return "least_squares"; }
  ir::Values lower(const ir::Values& x, const Types& /*results*/) const override { return {x[0]}; }
  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t /*size*/) const override { return {x[0]}; }

  Tensors jvp(const Equation& /*at*/, const Tensors& /*dx*/) const override {
    throw TypeError(
        "least_squares: a derivative was asked for through a fit, which has none. To treat the fit as a "
        "constant, pass its result through stop_gradient.");
  }
};

}  // namespace

LeastSquaresResult without_derivative(Tensors sources, const std::function<LeastSquaresResult()>& fit) {
  if (std::ranges::any_of(sources, &Tensor::is_traced)) {
    throw TypeError(
        "least_squares: the residuals use a tensor that jit, vmap or scan is tracing, but a fit needs its "
        "values. Call least_squares outside that function.");
  }
  std::erase_if(sources, [](const Tensor& source) { return !is_watched(source); });
  LeastSquaresResult result = [&] {
    const Pause pause;
    return fit();
  }();
  if (sources.empty()) return result;
  const auto tied = [&](const Tensor& value) {
    return emit(Fitted(), joined(Tensors{value}, sources), type_of(value));
  };
  result.x = tied(result.x);
  result.standard_errors = tied(result.standard_errors);
  result.recorded_cost = tied(copy_from(&result.cost, {}, float64).to_device(result.x.device()));
  if (result.sparse_jacobian) {
    result.sparse_jacobian = result.sparse_jacobian->with_data(tied(result.sparse_jacobian->data()));
  } else {
    result.jacobian = tied(result.jacobian);
  }
  return result;
}

}  // namespace jacana::solve
