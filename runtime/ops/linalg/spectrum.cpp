#include "runtime/ops/linalg/spectrum.hpp"

#include "jacana/reduction.hpp"
#include "kernels/routines/linalg/ties.hpp"
#include "runtime/primitives/reduce.hpp"

namespace jacana::ops {
namespace {

using namespace trace;
using kernels::linalg::Gap;

Tensor number(double value) { return literal(value, float64); }

/// The diagonal of square matrices, as a row.
Tensor diagonal_row(const Tensor& x) {
  return derivative_total(where(on_diagonal(x), x, literal_like(0, x)), {x.ndim() - 2});
}

/// The diagonal of `left`^H `moved`, as a real row.
Tensor overlaps(const Tensor& left, const Tensor& moved) {
  return derivative_total(real(derivative_product(moved, conj(left))), {moved.ndim() - 2});
}

/// Which values are tied, or too close to divide by their difference.
class Ties {
 public:
  explicit Ties(const Spectrum& s) {
    const std::int64_t count = columns_of(s.values);
    const TensorType pairs{float64, matrices_like(s.matrix, count, count).shape};
    gaps_ = s.hermitian ? rounding_test("eigenvalue_gaps", kernels::linalg::eigenvalue_gaps,
                                        {s.matrix, s.values, s.left}, s.dtype, pairs)
                        : rounding_test("singular_value_gaps", kernels::linalg::singular_value_gaps,
                                        {s.matrix, s.values, s.left, s.right}, s.dtype, pairs);
  }

  /// For each pair. On the diagonal, a singular value is compared with zero.
  Tensor tied() const { return is(gaps_, Gap::none); }
  Tensor close() const { return ~is(gaps_, Gap::wide); }
  /// For each value.
  Tensor zero() const { return is(diagonal_row(gaps_), Gap::none); }
  Tensor near_zero() const { return ~is(diagonal_row(gaps_), Gap::wide); }
  Tensor has_close() const { return any(close(), {.axis = -2, .keepdims = true}); }
  Tensor in_a_tie() const { return any(tied(), {.axis = -2, .keepdims = true}); }

  /// The mean of a row over each group of tied values. A zero singular value has the slope 0, as `abs` has.
  Tensor shared(const Tensor& slopes) const {
    const int rows = gaps_.ndim() - 2;
    const Tensor members = cast(tied() | on_diagonal(gaps_), float64);
    const Tensor shares = where(zero(), number(0), members / reduced(members, ir::Reducer::sum, {rows}));
    return derivative_total(derivative_product(matrix_transpose(slopes), shares), {rows});
  }

 private:
  static Tensor is(const Tensor& gaps, Gap gap) { return gaps == number(static_cast<double>(gap)); }

  Tensor gaps_;
};

enum class Part : std::uint8_t {
  whole,
  smooth,  ///< How the space of each group of tied vectors moves. They do not turn inside it.
  jump,    ///< The rest: zero, or NaN if the change splits a tie.
};

/// With P = U^H dA V, the Hermitian part of P turns U and V together, and the rest turns them apart.
Tensors turned(const Spectrum& s, const Tensor& da, Part part) {
  const Ties ties(s);
  const Tensor& u = s.left;
  const Tensor& v = s.right;
  const Tensor moved = derivative_matmul(s.hermitian ? hermitian_part(da) : da, v);
  const Tensor p = derivative_matmul(adjoint(u), moved);
  const Tensor diagonal = on_diagonal(p);
  const auto over = [&](const Tensor& x, const Tensor& divisors, const Tensor& close,
                        const Tensor& left_out) {
    const Tensor quotient = part == Part::jump ? number(0) : reciprocal(divisors);
    return weighted(x, where(left_out, number(0), where(close, no_derivative(), quotient)));
  };

  const Tensor hermitian = s.hermitian ? p : hermitian_part(p);
  const Tensor together = over(hermitian, s.values - matrix_transpose(s.values), ties.close(),
                               part == Part::smooth ? diagonal | ties.tied() : diagonal);
  // Tied values also part if their own slopes differ from the one that they share.
  const auto with_split = [&](const Tensor& turn, const Tensor& marked) {
    if (part == Part::smooth) return turn;
    const Tensor slopes = real(diagonal_row(p));
    const Tensor split = weighted(slopes - ties.shared(slopes), where(marked, no_derivative(), number(0)));
    return derivative_sum(turn, where(diagonal, cast(split, p.dtype()), literal_like(0, p)));
  };
  if (s.hermitian) {
    const Tensor dv = derivative_matmul(v, with_split(together, ties.in_a_tie()));
    return {dv, dv};
  }

  // At a lone zero singular value only one of the two vectors need jump. The shorter stays a null vector.
  const bool wide = rows_of(v) > rows_of(u);
  const Tensor near_zero = ties.near_zero();
  const Tensor never = literal(0, bool_);
  const Tensor both_near_zero = near_zero & matrix_transpose(near_zero) & ties.close();
  const Tensor apart = over(p - hermitian, s.values + matrix_transpose(s.values), both_near_zero, diagonal);
  Tensor left_turn = together + apart;
  Tensor right_turn = together - apart;
  if (is_complex(p.dtype())) {
    const Tensor phases = over(p - hermitian, s.values, near_zero, ~diagonal);
    (wide ? right_turn : left_turn) = wide ? right_turn - phases : left_turn + phases;
  }
  const Tensor in_a_group = any(ties.tied() & ~diagonal, {.axis = -2, .keepdims = true});
  Tensor du = derivative_matmul(u, with_split(left_turn, wide ? in_a_group : ties.in_a_tie()));
  Tensor dv = derivative_matmul(v, with_split(right_turn, wide ? ties.in_a_tie() : in_a_group));
  // On the longer side, the vectors also leave their span.
  if (rows_of(u) > rows_of(v)) du = du + over(moved - derivative_matmul(u, p), s.values, near_zero, never);
  if (wide) {
    const Tensor outside = derivative_matmul(adjoint(da), u) - derivative_matmul(v, adjoint(p));
    dv = dv + over(outside, s.values, near_zero, never);
  }
  return {du, dv};
}

/// A primitive whose last four inputs are the tensors of a spectrum. Only the matrix is differentiated.
struct OfSpectrum : BatchedByLeadingAxes {
  OfSpectrum(const Spectrum& s, const Regularity& regularity, InputSet differentiable)
      : BatchedByLeadingAxes({s.hermitian ? "eigh" : "svd", regularity, differentiable}),
        hermitian(s.hermitian),
        dtype(s.dtype) {}

  static Tensors tensors_of(const Spectrum& s) { return {s.matrix, s.values, s.left, s.right}; }
  Spectrum spectrum_in(const Equation& at) const {
    const Tensors x = tail(at.inputs, at.inputs.size() - 4);
    return {x[0], x[1], x[2], x[3], hermitian, dtype};
  }

  bool hermitian;
  DType dtype;
};

/// The left and right vectors, with the smooth part of their tangents alone. That is all that the sum of a
/// group of tied values depends on.
struct SmoothVectors : OfSpectrum {
  explicit SmoothVectors(const Spectrum& s) : OfSpectrum(s, within_members, first_inputs(1)) {}

  ir::Values lower(const ir::Values& x, const Types& /*results*/) const override { return {x[2], x[3]}; }
  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    return turned(spectrum_in(at), dx[0], Part::smooth);
  }
};

/// What sharing the slopes leaves out: zero in the first derivative, but in the second a term for the
/// splitting of a tie, which is as large as the function of the values is curved. The first input is a
/// tangent of the matrix, or in the transpose a cotangent of the values.
struct Splitting : OfSpectrum, HasPoles {
  Splitting(const Spectrum& s, bool transposed)
      : OfSpectrum(s, transposed ? within_members : jumps_in_members, first_inputs(2)),
        transposed(transposed) {}
  Tensors poles(const Equation& at) const override { return {Ties(spectrum_in(at)).has_close()}; }

  static Tensor of(const Spectrum& s, const Tensor& x, bool transposed) {
    return emit(Splitting(s, transposed), joined(Tensors{x}, tensors_of(s)),
                type_of(transposed ? s.matrix : s.values));
  }

  ir::Values lower(const ir::Values& /*x*/, const Types& results) const override {
    return {ir::broadcast(value_of(literal(0, results[0].dtype)), results[0].shape)};
  }

  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    // A cotangent with no derivative of its own comes from a function that is linear in the values.
    if (!dx[1].defined() || (transposed && !dx[0].defined())) return {{}};
    const Spectrum s = spectrum_in(at);
    const Tensors jumps = turned(s, dx[1], Part::jump);
    if (transposed) {
      return {derivative_sum(derivative_matmul(jumps[0], adjoint(s.right)),
                             derivative_matmul(s.left, adjoint(jumps[1])))};
    }
    const Tensor da = s.hermitian ? hermitian_part(at.inputs[0]) : at.inputs[0];
    return {derivative_sum(overlaps(derivative_matmul(da, s.right), jumps[0]),
                           overlaps(derivative_matmul(adjoint(da), s.left), jumps[1]))};
  }

  Tensors transpose(const Equation& at, const Mask& linear, const Tensors& dy) const override {
    if (linear[1]) return Primitive::transpose(at, linear, dy);
    return {of(spectrum_in(at), dy[0], !transposed)};
  }

  bool transposed;
};

}  // namespace

Tensor values_tangent(const Spectrum& spectrum, const Tensor& da) {
  const Tensors vectors =
      emit(std::make_shared<const SmoothVectors>(spectrum), OfSpectrum::tensors_of(spectrum),
           {type_of(spectrum.left), type_of(spectrum.right)});
  const Tensor moved = derivative_matmul(spectrum.hermitian ? hermitian_part(da) : da, vectors[1]);
  return derivative_sum(Ties(spectrum).shared(overlaps(vectors[0], moved)),
                        Splitting::of(spectrum, da, false));
}

Tensors jumping_vectors(const Spectrum& spectrum) {
  const Ties ties(spectrum);
  if (spectrum.hermitian) return {ties.has_close(), ties.has_close()};
  const Tensor shorter = any(ties.close() & ~on_diagonal(spectrum.values), {.axis = -2, .keepdims = true});
  if (rows_of(spectrum.right) > rows_of(spectrum.left)) return {shorter, ties.has_close()};
  return {ties.has_close(), shorter};
}

Tensors vectors_tangent(const Spectrum& spectrum, const Tensor& da) {
  return turned(spectrum, da, Part::whole);
}

}  // namespace jacana::ops
