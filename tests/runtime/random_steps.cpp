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
  // A GPU adds a long line in another order.
  const Tensor terms = x.shape()[*options.axis] > 16 && !draw.smooth() ? tame(draw, x) : x;
  return settled(draw.coin() ? cumulative_sum(terms, options)
                             : cumulative_prod(tame(draw, real(x), 1), options));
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
    return ScanResult{{next, carry[0]}, {next * carry[0]}};
  };
  const ScanResult result = scan(step, {x[0], x[-1]}, {x}, {.reverse = draw.coin()});
  return draw.coin() ? result.carry[draw.number(0, 1)] : result.ys[0];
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

Tensor repeat_while(Draw& draw, const Tensor& x) {
  const Tensor limit = draw.positions({}, 4);
  const auto body = [&](const Tensors& state) {
    return Tensors{state[0] + 1, astype(tanh(flip(state[1]) + x), x.dtype())};
  };
  return while_loop([&](const Tensors& state) { return state[0] < limit; }, body, {asarray(0), x})[1];
}

Tensor recomputed(Draw& draw, const Tensor& x) {
  const Tensor other = draw.partner(x);
  return checkpoint([&](const Tensor& u) { return sin(u * tanh(other)) * cos(flip(u)); })(x);
}

/// Away from ties, where a finite difference would cross a kink.
Tensor untied(Draw& draw, const Tensor& x) { return draw.smooth() ? x + draw.data(x.shape(), float64) : x; }

Tensor order(Draw& draw, const Tensor& x) {
  need_axis(x);
  const SortOptions options{draw.axis(x), draw.coin()};
  if (draw.smooth() || draw.coin()) return sort(untied(draw, x), options);
  return draw.coin() ? argsort(x, options) : searchsorted(sort(draw.data({draw.extent()}, x.dtype())), x);
}

Tensor special_function(Draw& draw, const Tensor& x) {
  using namespace special;
  using special::erf, special::erfc, special::gamma;  // Not the C library's.
  switch (draw.number(0, 3)) {
    case 0:
      return draw.one_of<Unary>({erf, erfc, ndtr, log_ndtr, expit, nn::gelu, nn::silu, nn::softplus})(x);
    case 1:
      return draw.one_of<Unary>({gamma, gammaln, digamma, erfcx, i0, i1, i0e, i1e})(
          draw.smooth() ? tanh(x) + 2 : x);
    case 2: return draw.one_of<Unary>({erfinv, ndtri, logit})((0.4 * tanh(x)) + 0.5);
    default: break;
  }
  const auto f = draw.one_of<Binary>(
      {betaln, xlogy, xlog1py, [](const Tensor& a, const Tensor& b) { return gammainc(2.5, a * b); },
       [](const Tensor& a, const Tensor& b) { return betainc(1.5, 2, a / (a + b)); },
       [](const Tensor& a, const Tensor& b) { return polygamma(2, a) * zeta(3, b); }});
  return f(tanh(x) + 2, tanh(draw.partner(x)) + 2);
}

/// Only a sum of up to 16 terms has one order everywhere.
void need_short(const Draw& draw, std::int64_t terms) {
  if (!draw.smooth() && terms > 16) throw ValueError("a long sum");
}

Tensor normalise(Draw& draw, const Tensor& x) {
  need_axis(x);
  const int axis = draw.axis(x);
  need_short(draw, x.shape()[axis]);
  switch (draw.number(0, 4)) {
    case 0: return nn::softmax(x, {axis});
    case 1: return nn::log_softmax(x, {axis});
    case 2: return special::logsumexp(x, {axis, draw.coin()});
    case 3: return nn::layer_norm(x, {.eps = 0.5, .axis = axis});
    default: return linalg::vector_norm(untied(draw, x), {axis});
  }
}

/// With the axes of a batch of images.
Tensor as_images(const Tensor& x) {
  if (x.ndim() < 2 || x.ndim() > 4) throw ValueError("no image");
  Shape shape = x.shape();
  shape.insert(shape.begin(), 4 - x.ndim(), 1);
  return reshape(x, shape);
}

Tensor convolve(Draw& draw, const Tensor& x) {
  const Tensor images = as_images(tame(draw, x));
  const std::int64_t groups = draw.coin() ? 1 : std::max<std::int64_t>(images.shape()[1], 1);
  const Shape shape{groups * draw.number(1, 3), images.shape()[1] / groups, draw.number(1, 3),
                    draw.number(1, 3)};
  const Tensor weight = tame(draw, draw.data(shape, x.dtype()));
  return settled(nn::conv2d(images, weight,
                            {.stride = {draw.number(1, 2), draw.number(1, 3)},
                             .padding = {draw.number(0, 2)},
                             .dilation = {draw.number(1, 2)},
                             .groups = groups}));
}

Tensor pool(Draw& draw, const Tensor& x) {
  const Shape window{draw.number(2, 3), draw.number(2, 3)};
  const nn::PoolOptions options{Shape{draw.number(1, 3)}, {draw.number(0, 1)}};
  if (draw.coin()) return settled(nn::max_pool2d(as_images(untied(draw, x)), window, options));
  return settled(nn::avg_pool2d(as_images(tame(draw, x)), window, options));
}

Tensor contract(Draw& draw, const Tensor& x) {
  if (x.ndim() < 2) throw ValueError("no matrix");
  const Tensor a = tame(draw, x, 1);
  const Tensor b = tame(draw, draw.data({x.shape().back(), draw.extent()}, x.dtype()), 1);
  return settled(einsum(draw.one_of({"...ij,jk,...ij->k...", "...ij,jk,...lj->...il", "...ij,jk,...ij->ji"}),
                        {a, b, a}));
}

Tensor randomise(Draw& draw, const Tensor& x) {
  const Tensor key =
      random::fold_in(random::split(random::key(draw.number(0, 99)))[1], draw.positions({}, 9));
  switch (draw.number(0, 3)) {
    case 0: return x + random::normal(key, x.shape(), x.dtype());
    case 1: return x * random::uniform(key, x.shape(), {x.dtype(), -1, 2});
    case 2: return where(random::integers(key, x.shape(), 0, 3) == 0, x, flip(x));
    default: need_axis(x); return random::permutation(key, x, {draw.axis(x)});
  }
}

Tensor factorise(Draw& draw, const Tensor& x) {
  if (x.ndim() < 2 || x.shape().back() > 9) throw ValueError("no small matrix");
  const std::int64_t side = x.shape().back();
  const Tensor a = tame(draw, x, 1);
  // Positive definite, with eigenvalues that lie apart.
  const Tensor matrix = settled(matmul(conj(matrix_transpose(a)), a)) +
                        astype(eye(side) * (1 + (x.shape()[x.ndim() - 2] * arange(side))), x.dtype());
  if (draw.number(0, 3) == 0) return settled(linalg::solve(matrix, matrix_transpose(a)));
  return settled(draw.one_of<Unary>({linalg::inv, linalg::eigvalsh, linalg::svdvals,
                                     [](const Tensor& m) { return linalg::slogdet(m).logabsdet; },
                                     [](const Tensor& m) { return linalg::cholesky(m); },
                                     [](const Tensor& m) { return square(linalg::qr(m).q); },
                                     [](const Tensor& m) { return linalg::diagonal(m, {1}); }})(matrix));
}

Tensor fourier(Draw& draw, const Tensor& x) {
  need_axis(x);
  const fft::Options options{draw.extent(), draw.axis(x), "ortho"};
  const Tensor y = draw.one_of({fft::fft, fft::ifft, fft::rfft, fft::irfft})(x, options);
  return draw.smooth() ? real(y) + imag(y) : y;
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
    RandomStep{"while_loop", false, repeat_while},
    RandomStep{"checkpoint", true, recomputed},
    RandomStep{"sort", true, order},
    RandomStep{"special", true, special_function},
    RandomStep{"softmax", true, normalise},
    RandomStep{"conv2d", true, convolve},
    RandomStep{"pool", true, pool},
    RandomStep{"einsum", true, contract},
    RandomStep{"random", true, randomise},
    RandomStep{"linalg", true, factorise},
    RandomStep{"fft", true, fourier},
};

}  // namespace

std::span<const RandomStep> random_steps() { return steps; }

}  // namespace jacana::testing
