#include "jacana/derivatives.hpp"

#include <fmt/core.h>

#include "jacana/creation.hpp"
#include "jacana/distribute.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/jacobian/jacobian_builder.hpp"
#include "runtime/jacobian/recorded_call.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace autodiff;
using namespace trace;

Tensors all_conforming(std::string_view operation, std::string_view role, const Tensors& given,
                       const Types& types) {
  if (given.size() != types.size()) {
    throw ValueError(fmt::format("{}: {} is needed for each of {} tensors, but {} were given.", operation,
                                 role, types.size(), given.size()));
  }
  Tensors result;
  for (std::size_t i = 0; i < given.size(); ++i)
    result.push_back(ops::moved(conforming(operation, role, given[i], types[i]), types[i].device));
  return result;
}

Tensors arranged(const RecordedCall& call, const Tensors& derivatives, bool with_value, bool has_aux) {
  if (with_value) return joined(call.results(), derivatives);
  return has_aux ? joined(derivatives, tail(call.results(), 1)) : derivatives;
}

void check_loss(const Tensors& targets) {
  if (targets.size() > 1) {
    throw TypeError(
        fmt::format("grad: the function returned {} tensors, not one scalar. Set has_aux to pass the "
                    "others on, or use jacobian.",
                    targets.size()));
  }
  if (targets[0].ndim() > 0) {
    throw ShapeError(
        fmt::format("grad: the result has the shape {}, but must be a scalar. Sum it, or use jacobian.",
                    to_string(targets[0].shape())));
  }
  if (!is_floating(targets[0].dtype())) {
    throw TypeError(
        fmt::format("grad: the result is {}, but must be a real float. Take real() or abs() of a complex "
                    "one, or use jacobian with holomorphic.",
                    to_string(targets[0].dtype())));
  }
}

Function gradient_function(Function f, GradOptions options, bool with_value) {
  return [f = std::move(f), options = std::move(options), with_value](const Tensors& arguments) {
    const RecordedCall call("grad", f, arguments, options.argnums);
    const Tensors targets = call.targets("grad", options.has_aux);
    check_loss(targets);
    const Program linear = autodiff::linearize(call.equations(), call.origins(), targets);
    const Tensors gradients = ops::or_zeros(transpose(linear, {ones_like(targets[0])}), call.origin_types());
    return arranged(call, gradients, with_value, options.has_aux);
  };
}

void check_holomorphic(const Types& types) {
  for (const TensorType& type : types) {
    if (is_complex(type.dtype)) continue;
    throw TypeError(
        fmt::format("jacobian: holomorphic needs complex arguments and results, but one is {}. Cast it, "
                    "or leave holomorphic out.",
                    to_string(type.dtype)));
  }
}

Function jacobian_function(Function f, JacobianOptions options, bool with_value, bool shared = false) {
  JacobianPlan plan{"jacobian", options.mode, options.vectorize, options.chunk_size, options.holomorphic};
  plan.shared = shared;
  check_plan(plan);
  return [f = std::move(f), options = std::move(options), plan, with_value](const Tensors& arguments) {
    const RecordedCall call("jacobian", f, arguments, options.argnums);
    const Tensors targets = call.targets("jacobian", options.has_aux);
    for (const Tensor& target : targets) check_differentiable("jacobian", "a result", target.dtype());
    if (plan.holomorphic) check_holomorphic(joined(call.origin_types(), types_of(targets)));
    const std::vector<Tensors> found = jacobians(call.equations(), call.origins(), targets, plan);
    Tensors blocks;
    for (std::size_t target = 0; target < targets.size(); ++target) {
      for (std::size_t origin = 0; origin < call.origins().size(); ++origin) {
        const TensorType type = jacobian_type(targets[target].shape(), call.origins()[origin].type, false);
        blocks.push_back(ops::or_zeros(found[target][origin], type));
      }
    }
    return arranged(call, blocks, with_value, options.has_aux);
  };
}

std::shared_ptr<const Program> linear_map_of(const RecordedCall& call) {
  return std::make_shared<const Program>(
      autodiff::linearize(call.equations(), call.origins(), call.results()));
}

}  // namespace

Function grad(Function f, GradOptions options) {
  return gradient_function(std::move(f), std::move(options), false);
}

Function value_and_grad(Function f, GradOptions options) {
  return gradient_function(std::move(f), std::move(options), true);
}

Function jacobian(Function f, JacobianOptions options) {
  return jacobian_function(std::move(f), std::move(options), false);
}

Function distribute::jacobian(Function f, JacobianOptions options) {
  return jacobian_function(std::move(f), std::move(options), false, /*shared=*/true);
}

Function value_and_jacobian(Function f, JacobianOptions options) {
  return jacobian_function(std::move(f), std::move(options), true);
}

Function hessian(Function f, std::vector<int> argnums) {
  const JacobianOptions options{.argnums = std::move(argnums)};
  return jacobian(jacobian(std::move(f), options), options);
}

JvpResult jvp(const Function& f, const Tensors& primals, const Tensors& tangents) {
  const Tensors seeds = all_conforming("jvp", "a tangent", tangents, types_of(primals));
  const RecordedCall call("jvp", f, primals);
  const Tensors found = push_forward(call.equations(), call.origins(), seeds, call.results());
  return {call.results(), ops::or_zeros(found, types_of(call.results()))};
}

Linearization linearize(const Function& f, const Tensors& primals) {
  const RecordedCall call("linearize", f, primals);
  return {call.results(),
          [linear = linear_map_of(call), results = types_of(call.results())](const Tensors& tangents) {
            const Tensors seeds =
                all_conforming("pushforward", "a tangent", tangents, types_of(linear->inputs));
            return ops::or_zeros(replay(*linear, seeds), results);
          }};
}

VjpResult vjp(const Function& f, const Tensors& primals) {
  const RecordedCall call("vjp", f, primals);
  return {call.results(),
          [linear = linear_map_of(call), results = types_of(call.results())](const Tensors& cotangents) {
            const Tensors seeds = all_conforming("pullback", "an output gradient", cotangents, results);
            return ops::or_zeros(transpose(*linear, seeds), types_of(linear->inputs));
          }};
}

}  // namespace jacana
