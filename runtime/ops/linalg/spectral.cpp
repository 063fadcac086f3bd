// Eigenvalues and singular values.
#include "runtime/ops/linalg/spectral.hpp"

#include "jacana/linalg.hpp"
#include "jacana/reduction.hpp"
#include "kernels/linalg/orthogonal.hpp"
#include "runtime/ops/linalg/spectrum.hpp"
#include "runtime/trace/context.hpp"

namespace jacana {
namespace {

using namespace ops;
using namespace trace;

Tensors eigensystem(const Widened& a);

/// Results: a row of values, and optionally the vectors.
struct Eigh : MatrixPrimitive {
  explicit Eigh(DType dtype) : MatrixPrimitive("eigh", kernels::linalg::eigh), dtype(dtype) {}

  Regularity regularity() const override { return {.poles = Poles::jumps, .mixed_axes = 0b11}; }
  Tensors poles(const Equation& at) const override {
    const Tensors& y = at.outputs;
    if (y.size() == 1) return {{}};
    return {{}, jumping_vectors({at.inputs[0], y[0], y[1], y[1], true, dtype})};
  }

  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    const bool vectors = at.outputs.size() > 1;
    const Tensors system = vectors ? at.outputs : eigensystem({at.inputs[0], dtype});
    const Spectrum spectrum{at.inputs[0], system[0], system[1], system[1], true, dtype};
    if (!vectors) return {values_tangent(spectrum, dx[0])};
    return {values_tangent(spectrum, dx[0]), vectors_tangent(spectrum, dx[0])[0]};
  }

  DType dtype;
};

Tensors eigensystem(const Widened& a) {
  return emit(std::make_shared<const Eigh>(a.dtype), {a.value},
              {real_row_like(a.value, rows_of(a.value)), type_of(a.value)});
}

/// Results: a row of values, and optionally U and V.
struct Svd : MatrixPrimitive {
  explicit Svd(DType dtype) : MatrixPrimitive("svd", kernels::linalg::svd), dtype(dtype) {}

  Spectrum spectrum_of(const Tensor& a, const Tensors& system) const {
    const std::int64_t count = columns_of(system[0]);
    return {a, system[0], first_columns(system[1], count), first_columns(system[2], count), false, dtype};
  }

  Regularity regularity() const override { return {.poles = Poles::jumps, .mixed_axes = 0b11}; }
  Tensors poles(const Equation& at) const override {
    if (at.outputs.size() == 1) return {{}};
    const Tensor row = jumping_vectors(spectrum_of(at.inputs[0], at.outputs));
    // The further columns of a full matrix follow all the others.
    const auto for_columns = [&](const Tensor& vectors) {
      return columns_of(vectors) == columns_of(row) ? row : any(row, {.axis = -1, .keepdims = true});
    };
    return {{}, for_columns(at.outputs[1]), for_columns(at.outputs[2])};
  }

  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    const bool vectors = at.outputs.size() > 1;
    const Tensors system = vectors ? at.outputs : singular_system({at.inputs[0], dtype});
    const Spectrum spectrum = spectrum_of(at.inputs[0], system);
    if (!vectors) return {values_tangent(spectrum, dx[0])};
    const Tensors turns = vectors_tangent(spectrum, dx[0]);
    return {values_tangent(spectrum, dx[0]), completed_tangent(system[1], turns[0]),
            completed_tangent(system[2], turns[1])};
  }

  DType dtype;
};

Tensor as_vectors(const Tensor& rows) { return squeeze(rows, {-2}); }

}  // namespace

Tensors ops::singular_system(const Widened& a, bool full) {
  const Tensor& x = a.value;
  const std::int64_t k = shorter_side(x);
  return emit(std::make_shared<const Svd>(a.dtype), {x},
              {real_row_like(x, k), matrices_like(x, rows_of(x), full ? rows_of(x) : k),
               matrices_like(x, columns_of(x), full ? columns_of(x) : k)});
}

Tensor ops::singular_values(const Widened& a) {
  return emit(Svd(a.dtype), {a.value}, real_row_like(a.value, shorter_side(a.value)));
}

linalg::EighResult linalg::eigh(const Tensor& x) {
  const Widened a = widened_squares("eigh", x);
  const Tensors y = eigensystem(a);
  return {a.narrowed(as_vectors(y[0])), a.narrowed(y[1])};
}

Tensor linalg::eigvalsh(const Tensor& x) {
  const trace::Within within("eigvalsh");
  const Widened a = widened_squares("eigvalsh", x);
  return a.narrowed(as_vectors(emit(Eigh(a.dtype), {a.value}, real_row_like(a.value, rows_of(x)))));
}

linalg::SvdResult linalg::svd(const Tensor& x, const SvdOptions& options) {
  const Widened a = widened_matrices("svd", x);
  const Tensors y = singular_system(a, options.full_matrices);
  return {a.narrowed(y[1]), a.narrowed(as_vectors(y[0])), a.narrowed(adjoint(y[2]))};
}

Tensor linalg::svdvals(const Tensor& x) {
  const trace::Within within("svdvals");
  const Widened a = widened_matrices("svdvals", x);
  return a.narrowed(as_vectors(singular_values(a)));
}

}  // namespace jacana
