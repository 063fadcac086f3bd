#include <fmt/core.h>

#include <cmath>

#include "jacana/elementwise.hpp"
#include "jacana/linalg.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/reduction.hpp"
#include "runtime/optim/method.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/failure.hpp"
#include "runtime/primitives/reduce.hpp"

namespace jacana::optim {
namespace {

/// As a float64 scalar.
Tensor checked_limit(std::string_view operation, const Tensor& limit) {
  if (limit.ndim() > 0 || is_complex(limit.dtype())) {
    throw TypeError(fmt::format("{}: the limit is {}, but must be one real number.", operation,
                                to_string(type_of(limit))));
  }
  Tensor value = astype(stop_gradient(limit), float64);
  if (limit.is_traced()) {
    const ops::Outcome outcome{operation,
                               {"the limit is {value}, but cannot be negative or NaN."},
                               astype(~(value >= 0), int32),
                               value};
    return ops::unless_failed({value}, outcome, true)[0];
  }
  if (limit.item() >= 0) return value;
  throw ValueError(
      fmt::format("{}: the limit is {}, but cannot be negative or NaN.", operation, limit.item()));
}

/// In float64.
Tensor norm_of(const Tensor& gradient, double order) {
  // The squares of narrower floats cannot overflow there, which spares the pass that finds a scale.
  if (order == 2 && is_floating(gradient.dtype()) && gradient.dtype() != float64)
    return sqrt(sum(square(astype(gradient, float64))));
  return linalg::vector_norm(astype(gradient, result_type(gradient.dtype(), float64)), {.ord = order});
}

Tensor propose_clipping(state::Transaction& transaction, const std::vector<Variable>& params,
                        const Tensor& limit, double order) {
  std::vector<std::pair<state::SlotPointer, Tensor>> gradients;
  Tensors norms;
  for (const Variable& param : params) {
    const Tensor gradient = state::read(param.internal().grad);
    if (!gradient.defined() || gradient.size() == 0) continue;
    gradients.emplace_back(param.internal().grad, gradient);
    norms.push_back(norm_of(gradient, order));
  }
  if (norms.empty()) return ops::literal(0, float64);
  Tensor total = linalg::vector_norm(stack(norms), {.ord = order});
  const Tensor factor = minimum(limit / (total + 1e-6), 1);
  for (const auto& [slot, gradient] : gradients) {
    const DType working = ops::working_dtype(gradient.dtype());
    transaction.set(slot, ops::cast(ops::cast(gradient, working) * ops::cast(factor, real_dtype(working)),
                                    gradient.dtype()));
  }
  return total;
}

}  // namespace

Tensor clip_grad_norm(const std::vector<Variable>& params, const Tensor& max_norm, double norm_type) {
  constexpr std::string_view name = "clip_grad_norm";
  if (!(norm_type > 0))
    throw ValueError(fmt::format("{}: norm_type is {}, but must be positive, or inf.", name, norm_type));
  const Tensor limit = checked_limit(name, max_norm);
  state::Transaction transaction(name);
  const trace::Within within({.operation = name, .mixes_devices = true});
  Tensor total = propose_clipping(transaction, distinct_variables(name, params), limit, norm_type);
  transaction.commit({total});
  return total;
}

void clip_grad_value(const std::vector<Variable>& params, const Tensor& clip_value) {
  constexpr std::string_view name = "clip_grad_value";
  const Tensor limit = checked_limit(name, clip_value);
  state::Transaction transaction(name);
  const trace::Within within({.operation = name, .mixes_devices = true});
  for (const Variable& param : distinct_variables(name, params)) {
    const Tensor gradient = state::read(param.internal().grad);
    if (!gradient.defined()) continue;
    // An overflow must stay visible, so that the step is skipped.
    const auto clipped = [&](const Tensor& part) {
      const Tensor bound = ops::cast(limit, part.dtype());
      return where(isfinite(part), clip(part, -bound, bound), part);
    };
    transaction.set(param.internal().grad,
                    is_complex(gradient.dtype())
                        ? make_complex(clipped(real(gradient)), clipped(imag(gradient)))
                        : clipped(gradient));
  }
  transaction.commit();
}

}  // namespace jacana::optim
