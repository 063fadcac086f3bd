// Eigenvalues and singular values.
#include "jacana/linalg.hpp"
#include "kernels/routines/linalg/orthogonal.hpp"
#include "runtime/core/context.hpp"
#include "runtime/ops/linalg/spectrum.hpp"

namespace jacana {
namespace {

using namespace ops;
using namespace trace;

Tensors eigensystem(const Widened& a);

/// Results: a row of values, and optionally the vectors: one matrix of them if it is `hermitian`, else U and
/// V.
struct Decomposition : MatrixPrimitive, HasPoles {
  Decomposition(bool hermitian, bool vectors, DType dtype)
      : MatrixPrimitive(hermitian ? "eigh" : "svd", hermitian ? kernels::linalg::eigh : kernels::linalg::svd,
                        vectors ? jumps_in_members : within_members),
        hermitian(hermitian),
        vectors(vectors),
        dtype(dtype) {}

  Spectrum spectrum_of(const Equation& at) const {
    const Widened a{at.inputs[0], dtype};
    Tensors y = at.outputs;
    if (!vectors) y = hermitian ? eigensystem(a) : singular_system(a);
    const std::int64_t count = columns_of(y[0]);
    return {a.value, y[0], first_columns(y[1], count), first_columns(y.back(), count), hermitian, dtype};
  }

  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    const Spectrum spectrum = spectrum_of(at);
    Tensors dy = {values_tangent(spectrum, dx[0])};
    if (!vectors) return dy;
    const Tensors turns = vectors_tangent(spectrum, dx[0]);
    for (std::size_t i = 1; i < at.outputs.size(); ++i)
      dy.push_back(completed_tangent(at.outputs[i], turns[i - 1]));
    return dy;
  }

  Tensors poles(const Equation& at) const override {
    const Tensors jumping = jumping_vectors(spectrum_of(at));
    Tensors marks(at.outputs.size());
    for (std::size_t i = 1; i < marks.size(); ++i) marks[i] = completed_marks(at.outputs[i], jumping[i - 1]);
    return marks;
  }

  bool hermitian;
  bool vectors;
  DType dtype;
};

Tensors decomposed(const Widened& a, bool hermitian, const Types& vectors = {}) {
  return emit(std::make_shared<const Decomposition>(hermitian, !vectors.empty(), a.dtype), {a.value},
              joined(Types{real_row_like(a.value, shorter_side(a.value))}, vectors));
}

Tensors eigensystem(const Widened& a) { return decomposed(a, true, {type_of(a.value)}); }

Tensor as_vectors(const Tensor& rows) { return squeeze(rows, {-2}); }

}  // namespace

Tensors ops::singular_system(const Widened& a, bool full) {
  const Tensor& x = a.value;
  const std::int64_t k = shorter_side(x);
  return decomposed(a, false,
                    {matrices_like(x, rows_of(x), full ? rows_of(x) : k),
                     matrices_like(x, columns_of(x), full ? columns_of(x) : k)});
}

Tensor ops::singular_values(const Widened& a) { return decomposed(a, false)[0]; }

linalg::EighResult linalg::eigh(const Tensor& x) {
  const Widened a = widened_squares("eigh", x);
  const Tensors y = eigensystem(a);
  return {a.narrowed(as_vectors(y[0])), a.narrowed(y[1])};
}

Tensor linalg::eigvalsh(const Tensor& x) {
  const trace::Within within("eigvalsh");
  const Widened a = widened_squares("eigvalsh", x);
  return a.narrowed(as_vectors(decomposed(a, true)[0]));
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
