#include <algorithm>

#include "tests/runtime/random_program.hpp"

namespace jacana::testing {
namespace {

using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Tensor&, const Tensor&);

void need_axis(const Tensor& x) {
  if (x.ndim() == 0) throw ValueError("a scalar");
}

/// Terms whose sums and products are exact in any order.
Tensor tame(Draw& draw, const Tensor& x, double bound = 3) {
  if (draw.smooth()) return tanh(x);
  if (!is_inexact(x.dtype())) return x;
  const auto whole = [&](const Tensor& part) { return round(clip(part, -bound, bound)); };
  return is_complex(x.dtype()) ? make_complex(whole(real(x)), whole(imag(x))) : whole(x);
}

/// The sign of a zero that a reduction gives depends on its order.
Tensor settled(const Tensor& x) { return is_inexact(x.dtype()) ? x + 0.0 : x; }

Axes some_axes(Draw& draw, const Tensor& x) {
  std::vector<int> axes;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (draw.coin()) axes.push_back(axis);
  }
  return axes.empty() ? Axes() : Axes(axes);
}

Tensor smooth_unary(Draw& draw, const Tensor& x) {
  return draw.one_of<Unary>({sin, cos, tanh, atan, negative, asinh,
                             [](const Tensor& u) { return exp(-square(u)); },
                             [](const Tensor& u) { return log(square(u) + 1.5); },
                             [](const Tensor& u) { return sqrt(square(u) + 1); },
                             [](const Tensor& u) { return pow(square(u) + 1, 0.3); }})(x);
}

Tensor any_unary(Draw& draw, const Tensor& x) {
  return draw.one_of<Unary>({abs,  sign,  floor, ceil,  round,    trunc,         sqrt,
                             exp,  expm1, log,   log1p, tan,      sinh,          reciprocal,
                             real, imag,  conj,  isnan, isfinite, bitwise_invert})(x);
}

Tensor smooth_binary(Draw& draw, const Tensor& x) {
  const auto f = draw.one_of<Binary>(
      {add, subtract, multiply, [](const Tensor& a, const Tensor& b) { return a / (square(b) + 1); }});
  return f(x, draw.partner(x));
}

Tensor any_binary(Draw& draw, const Tensor& x) {
  const auto f = draw.one_of<Binary>({divide, floor_divide, remainder, pow, maximum, minimum, equal, less,
                                      greater_equal, atan2, hypot, bitwise_and, bitwise_xor,
                                      bitwise_left_shift, bitwise_right_shift, logical_or});
  return f(x, draw.partner(x));
}

Tensor choose(Draw& draw, const Tensor& x) {
  const Tensor mask = draw.data(x.shape(), bool_);
  return where(mask, x, draw.partner(x));
}

std::vector<Subscript> some_slices(Draw& draw, const Tensor& x) {
  std::vector<Subscript> subscripts;
  for (const std::int64_t extent : x.shape()) {
    const int size = static_cast<int>(extent);
    if (draw.number(0, 5) == 0) subscripts.emplace_back(NewAxis{});
    const int form = draw.number(0, 4);
    if (form == 0 && size > 0) {
      subscripts.emplace_back(Tensor(draw.number(-size, size - 1)));
    } else if (form == 1) {
      subscripts.emplace_back(Slice{.step = draw.one_of({-1, 2, -2, 3})});
    } else {
      subscripts.emplace_back(Slice{draw.number(0, size / 3), size - draw.number(0, size / 3)});
    }
  }
  return subscripts;
}

Tensor overwrite(Draw& draw, const Tensor& x) {
  need_axis(x);
  std::vector<Subscript> subscripts = {draw.positions({draw.extent()}, x.shape()[0])};
  if (draw.coin()) subscripts = some_slices(draw, x);
  return updated(x, subscripts, flip(index(x, subscripts)));
}

Tensor permute(Draw& draw, const Tensor& x) {
  need_axis(x);
  const int from = draw.axis(x);
  return moveaxis(x, from, draw.axis(x));
}

Tensor regroup(Draw& draw, const Tensor& x) {
  const std::int64_t first = draw.one_of({1, 2, 3, 4, 17});
  return draw.coin() ? reshape(x, {first, -1}) : reshape(x, {-1, first});
}

Tensor repeat_all(Draw& draw, const Tensor& x) {
  const int axis = draw.number(0, x.ndim());
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, draw.extent());
  return broadcast_to(expand_dims(x, {axis}), shape);
}

Tensor join(Draw& draw, const Tensor& x) {
  if (x.ndim() == 0 || draw.coin()) {
    const Tensor other = broadcast_to(draw.partner(x), x.shape());
    return stack({x, other, flip(x)}, {draw.number(0, x.ndim())});
  }
  const int axis = draw.axis(x);
  Shape shape = x.shape();
  shape[axis] = draw.extent();
  return concat({x, draw.data(shape, x.dtype()), flip(x)}, {axis});
}

Tensor extend(Draw& draw, const Tensor& x) {
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.ndim());
  for (auto& width : widths) width = {draw.one_of({0, 0, 1, 3, 20}), draw.one_of({0, 0, 2})};
  return pad(x, widths, {draw.one_of({"constant", "constant", "edge", "reflect", "wrap"})});
}

Tensor on_diagonal(Draw& draw, const Tensor& x) {
  need_axis(x);
  const Tensor identity = eye(x.shape().back(), {.dtype = bool_});
  const Tensor rows = expand_dims(x, {-2});
  return draw.coin() ? where(identity, rows, zeros({}, {.dtype = x.dtype()}))
                     : -astype(identity, x.dtype()) * rows;
}

Tensor rotate(Draw& draw, const Tensor& x) {
  need_axis(x);
  const int shift = draw.number(-3, 3);
  return roll(x, {shift}, {draw.axis(x)});
}

Tensor total(Draw& draw, const Tensor& x) {
  return settled(sum(tame(draw, x), {.axis = some_axes(draw, x), .keepdims = draw.coin()}));
}

Tensor product(Draw& draw, const Tensor& x) {
  return settled(prod(tame(draw, real(x), 1), {.axis = some_axes(draw, x)}));
}

Tensor extreme(Draw& draw, const Tensor& x) {
  const ReduceOptions options{some_axes(draw, x), draw.coin()};
  using Reduction = Tensor (*)(const Tensor&, const ReduceOptions&);
  return settled(draw.one_of<Reduction>({max, min, all, any})(x, options));
}

Tensor running(Draw& draw, const Tensor& x) {
  need_axis(x);
  const CumulativeOptions options{.axis = draw.axis(x)};
  return settled(draw.coin() ? cumulative_sum(x, options) : cumulative_prod(tame(draw, real(x), 1), options));
}

Tensor multiply_matrices(Draw& draw, const Tensor& x) {
  need_axis(x);
  const Tensor a = tame(draw, x);
  if (x.ndim() > 1 && x.size() < 1000 && draw.coin()) return settled(matmul(a, matrix_transpose(a)));
  const Tensor b = tame(draw, draw.data({x.shape().back(), draw.extent()}, x.dtype()));
  return settled(x.ndim() == 1 || draw.coin() ? matmul(a, b) : matmul(transpose(b), matrix_transpose(a)));
}

Tensor gather(Draw& draw, const Tensor& x) {
  need_axis(x);
  const int axis = draw.axis(x);
  Shape shape = x.shape();
  shape[axis] = draw.extent();
  if (draw.coin()) return take_along_axis(x, draw.positions(shape, x.shape()[axis]), {axis});
  return take(x, draw.positions({shape[axis]}, x.shape()[axis]), {axis});
}

Tensor scatter(Draw& draw, const Tensor& x) {
  need_axis(x);
  const int axis = draw.axis(x);
  const Shape shape = {draw.extent()};
  const Tensor terms = tame(draw, x);
  const Tensor updates = take(terms, draw.positions(shape, x.shape()[axis]), {axis});
  return settled(scatter_add(terms, draw.positions(shape, x.shape()[axis]), updates, {axis}));
}

Tensor loop(Draw& draw, const Tensor& x) {
  need_axis(x);
  const Tensor weight = draw.data({}, x.dtype());
  const bool mixes = draw.coin();
  const auto step = [&](const Tensors& carry, const Tensors& xs) {
    const Tensor next = astype(tanh(((mixes ? flip(carry[0]) : carry[0]) * weight) + xs[0]), x.dtype());
    return ScanResult{{next}, {next * carry[0]}};
  };
  const ScanResult result = scan(step, {x[0]}, {x}, {.reverse = draw.coin()});
  return draw.coin() ? result.carry[0] : result.ys[0];
}

Tensor branch(Draw& draw, const Tensor& x) {
  return cond(
      draw.data({}, bool_), [&](const Tensor& u) { return u * x; }, [](const Tensor& u) { return flip(u); },
      {x});
}

Tensor mapped(Draw& draw, const Tensor& x) {
  need_axis(x);
  const auto member = [](const Tensor& u) { return (u * flip(u)) - u; };
  return vmap(member, {{draw.axis(x)}, {draw.axis(x)}})(x);
}

constexpr std::array steps = {
    RandomStep{"smooth unary", true, smooth_unary},
    RandomStep{"unary", false, any_unary},
    RandomStep{"smooth binary", true, smooth_binary},
    RandomStep{"smooth binary", true, smooth_binary},
    RandomStep{"binary", false, any_binary},
    RandomStep{"scalar", true, [](Draw& draw, const Tensor& x) { return x * draw.one_of({0.5, -1.25}); }},
    RandomStep{"astype", false, [](Draw& draw, const Tensor& x) { return astype(x, draw.dtype()); }},
    RandomStep{"where", true, choose},
    RandomStep{"index", true, [](Draw& draw, const Tensor& x) { return index(x, some_slices(draw, x)); }},
    RandomStep{"updated", true, overwrite},
    RandomStep{"moveaxis", true, permute},
    RandomStep{"reshape", true, regroup},
    RandomStep{"broadcast_to", true, repeat_all},
    RandomStep{"concat", true, join},
    RandomStep{"pad", true, extend},
    RandomStep{"roll", true, rotate},
    RandomStep{"eye", true, on_diagonal},
    RandomStep{"tril", true, [](Draw& draw, const Tensor& x) { return tril(x, draw.number(-1, 1)); }},
    RandomStep{"sum", true, total},
    RandomStep{"prod", true, product},
    RandomStep{"max", false, extreme},
    RandomStep{"argmax", false, [](Draw& /*draw*/, const Tensor& x) { return argmax(x, {-1}); }},
    RandomStep{"cumulative", true, running},
    RandomStep{"matmul", true, multiply_matrices},
    RandomStep{"take", true, gather},
    RandomStep{"scatter_add", true, scatter},
    RandomStep{"scan", true, loop},
    RandomStep{"cond", true, branch},
    RandomStep{"vmap", true, mapped},
};

}  // namespace

std::span<const RandomStep> random_steps() { return steps; }

}  // namespace jacana::testing
