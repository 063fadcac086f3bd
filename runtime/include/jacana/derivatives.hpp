#pragma once

#include <optional>

#include "jacana/function.hpp"
#include "jacana/jacobian_options.hpp"

/// Transforms that differentiate. Each runs `f` once, on tensors as real as its arguments, so `f` may read
/// values and pass tensors out by other ways than its results. A derivative has the dtype of its argument,
/// and is zero where the result does not depend on it.
namespace jacana {

struct GradOptions {
  std::vector<int> argnums = {0};
  bool has_aux = false;  ///< Only the first result of `f` is differentiated; the others are passed on.
};

/// Returns a gradient for each of `argnums`, then any auxiliary results. `f` gives a real scalar.
Function grad(Function f, GradOptions options = {});
/// Returns the results of `f`, then the gradients.
Function value_and_grad(Function f, GradOptions options = {});

struct JacobianOptions {
  std::vector<int> argnums = {0};
  Mode mode = Mode::automatic;
  Vectorize vectorize = Vectorize::automatic;
  std::optional<std::int64_t> chunk_size;  ///< The most rows or columns to batch at once.
  bool has_aux = false;
  bool holomorphic = false;  ///< The complex derivative dy/dz, in place of the gradient of Re y.
};

/// Returns, for each result of `f` in turn, a Jacobian for each of `argnums`; then any auxiliary results.
Function jacobian(Function f, JacobianOptions options = {});
/// Returns the results of `f`, then the Jacobians.
Function value_and_jacobian(Function f, JacobianOptions options = {});
/// Returns the blocks in the order (result, first argument, second argument).
Function hessian(Function f, std::vector<int> argnums = {0});

struct JvpResult {
  Results values;
  Results tangents;
};
/// Each tangent has the shape and dtype of its primal, or is a weak scalar.
JvpResult jvp(const Function& f, const Tensors& primals, const Tensors& tangents);

struct Linearization {
  Results values;
  Function pushforward;  ///< From tangents of the primals to those of the values.
};
Linearization linearize(const Function& f, const Tensors& primals);

struct VjpResult {
  Results values;
  Function pullback;  ///< From output gradients to gradients of the primals.
};
VjpResult vjp(const Function& f, const Tensors& primals);

/// Returns the results and their tangents, which must be linear in `tangents`.
using CustomJvpRule = std::function<JvpResult(const Tensors& primals, const Tensors& tangents)>;
/// `f` with a derivative rule of its own, for both modes. The rule speaks for the arguments; a tensor
/// that `f` closes over gets its derivative from the operations of `f`, here and in `custom_vjp`.
Function custom_jvp(Function f, CustomJvpRule rule);

struct ForwardResult {
  Tensors values;
  Tensors saved;
};
using CustomForward = std::function<ForwardResult(const Tensors& arguments)>;
/// Returns a gradient for each argument; an undefined tensor counts as zero.
using CustomBackward = std::function<Tensors(const Tensors& saved, const Tensors& output_gradients)>;

struct CustomVjpOptions {
  /// If false, `backward` gets one readable row at a time. It is then called when a result is evaluated, on
  /// the thread that evaluates it.
  bool batchable = true;
};
/// A function with a reverse-mode rule of its own, and no forward mode.
Function custom_vjp(CustomForward forward, CustomBackward backward, CustomVjpOptions options = {});

}  // namespace jacana
