#include "runtime/solve/no_derivative.hpp"

#include <algorithm>

#include "jacana/creation.hpp"
#include "runtime/core/recorder.hpp"
#include "runtime/primitives/tangent_rule.hpp"

namespace jacana::solve {

using namespace trace;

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
    return ops::refusing_derivative(
        "least_squares", sources, value,
        "least_squares: a derivative was asked for through a fit, which has none. To treat the fit as a "
        "constant, pass its result through stop_gradient.");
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
