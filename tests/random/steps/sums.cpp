#include "tests/random/steps/steps.hpp"

namespace jacana::testing {
namespace {

using Reduction = Tensor (*)(const Tensor&, const ReduceOptions&);

/// For what is not finite over no elements, and so has no finite differences there.
void need_elements(const Draw& draw, const Tensor& x) {
  if (draw.smooth() && x.size() == 0) throw ValueError("no elements");
}

Tensor total(Draw& draw, const Tensor& x) {
  const Axes axes = draw.axes(x);
  const bool keepdims = draw.coin();
  // The mean of nothing is NaN, which has no finite differences.
  if (draw.number(0, 3) == 3 && (x.size() > 0 || !draw.smooth())) {
    // It adds integers as floats, which hold only 53 bits.
    const bool too_wide = x.dtype() == int64 || x.dtype() == uint64;
    return settled(mean(too_wide ? x % 1000 : tame(draw, x), {axes, keepdims}));
  }
  return settled(sum(tame(draw, x), {.axis = axes, .keepdims = keepdims}));
}

Tensor product(Draw& draw, const Tensor& x) {
  return settled(prod(tame(draw, real(x), 1), {.axis = draw.axes(x)}));
}

Tensor extreme(Draw& draw, const Tensor& x) {
  const ReduceOptions options{draw.axes(x), draw.coin()};
  const Tensor u = untied(draw, x);
  return settled(draw.one_of<Reduction>({max, min})(u, options));
}

Tensor search(Draw& draw, const Tensor& x) {
  if (draw.coin()) {
    const ReduceOptions options{draw.axes(x), draw.coin()};
    return draw.one_of<Reduction>({all, any, count_nonzero})(x, options);
  }
  const SearchOptions options{draw.coin() ? std::optional<int>() : draw.axis(x), draw.coin()};
  return draw.one_of({argmax, argmin})(x, options);
}

Tensor running(Draw& draw, const Tensor& x) {
  const int axis = draw.axis(x);
  const CumulativeOptions options{.axis = axis, .include_initial = draw.number(0, 3) == 3};
  // A GPU adds a long line in another order.
  const Tensor terms = x.shape()[axis] > 15 && !draw.smooth() ? tame(draw, x) : x;
  switch (draw.number(0, 2)) {
    case 0: return settled(cumulative_sum(terms, options));
    case 1: return settled(cumulative_prod(tame(draw, real(x), 1), options));
    default: return diff(x, {axis, draw.number(1, 2)});
  }
}

Tensor multiply_matrices(Draw& draw, const Tensor& x) {
  need_axes(x, 1);
  const Tensor a = tame(draw, x);
  if (x.ndim() > 1 && x.size() < 1000 && draw.coin()) return settled(matmul(a, matrix_transpose(a)));
  const Tensor b = tame(draw, draw.data({x.shape().back(), draw.extent()}, x.dtype()));
  return settled(x.ndim() > 1 && draw.coin() ? matmul(transpose(b), matrix_transpose(a)) : matmul(a, b));
}

/// Two products with a far larger tensor between them, which tiny tiles cut up.
Tensor chain_products(Draw& draw, const Tensor& x) {
  need_axes(x, 2);
  if (x.size() > 2000) throw ValueError("too large");
  const std::int64_t width = draw.one_of({16, 21, 40});
  const std::int64_t depth = draw.number(1, 3);
  const auto data = [&](const Shape& shape) { return tame(draw, draw.data(shape, x.dtype()), 1); };
  const Tensor narrow = tame(draw, matmul(tame(draw, x, 1), data({x.shape().back(), depth})), 1);
  const Tensor keys = draw.coin() ? narrow : data({width, depth});
  if (x.size() * keys.shape()[keys.ndim() - 2] > 20000) throw ValueError("too large");
  Tensor wide = matmul(narrow, matrix_transpose(keys));
  if (draw.coin()) wide = tril(wide);
  if (draw.coin()) wide = wide - sum(wide, {.axis = draw.coin() ? -1 : -2, .keepdims = true});
  wide = tame(draw, wide, 1);
  return settled(draw.coin() ? matmul(wide, keys) : matmul(matrix_transpose(wide), narrow));
}

Tensor contract(Draw& draw, const Tensor& x) {
  need_axes(x, 1);
  const Tensor a = tame(draw, x, 1);
  const Tensor b = tame(draw, draw.data({x.shape().back(), draw.extent()}, x.dtype()), 1);
  switch (draw.number(0, 7)) {
    case 0: return settled(tensordot(a, b, 1));
    case 1: return settled(vecdot(a, flip(a), {draw.axis(x)}));
    case 2: return settled(linalg::trace(a));
    case 3: return x.ndim() == 1 ? linalg::outer(x, flip(x)) : settled(linalg::cross(a, flip(a)));
    case 4: return settled(einsum("...ij,jk,...ij->k...", {a, b, a}));
    case 5: return settled(einsum("...ij,jk,...lj->...il", {a, b, a}));
    case 6: return settled(einsum("...ij,jk,...ij->ji", {a, b, a}));
    default: return settled(einsum("...j,jk,jk->...k", {a, b, b}));
  }
}

Tensor scatter(Draw& draw, const Tensor& x) {
  const int axis = draw.axis(x);
  const Shape shape = {draw.extent()};
  const Tensor terms = tame(draw, x);
  const Tensor updates = take(terms, draw.positions(shape, x.shape()[axis]), {axis});
  return settled(scatter_add(terms, draw.positions(shape, x.shape()[axis]), updates, {axis}));
}

Tensor normalise(Draw& draw, const Tensor& x) {
  need_elements(draw, x);
  const int axis = draw.axis(x);
  need_short(draw, x.shape()[axis]);
  switch (draw.number(0, 7)) {
    case 0: return nn::softmax(x, {axis});
    case 1: return nn::log_softmax(x, {axis});
    case 2: return special::logsumexp(x, {axis, draw.coin()});
    case 3: return nn::layer_norm(x, {.eps = 0.5, .axis = axis});
    case 4: return var(x, {axis});
    case 5: return draw.smooth() && x.shape()[axis] == 1 ? x : stddev(untied(draw, x), {axis});
    case 6: return settled(nn::cross_entropy(x, nn::softmax(flip(x), {axis}), {axis, "none"}));
    default: break;
  }
  const Tensor u = untied(draw, x);
  return linalg::vector_norm(u, {.axis = axis, .ord = draw.one_of({2.0, 1.0, 3.0, HUGE_VAL})});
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
  const std::int64_t groups = draw.coin() ? std::max<std::int64_t>(images.shape()[1], 1) : 1;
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
  need_elements(draw, x);
  const Shape window{draw.number(2, 3), draw.number(2, 3)};
  const nn::PoolOptions options{Shape{draw.number(1, 3)}, {draw.number(0, 1)}};
  if (draw.coin()) return settled(nn::max_pool2d(as_images(untied(draw, x)), window, options));
  return settled(nn::avg_pool2d(as_images(tame(draw, x)), window, options));
}

}  // namespace

std::vector<RandomStep> sum_steps() {
  return {
      {"sum", total, 0, 4},      {"prod", product, 0, 1},  {"max", extreme},
      {"argmax", search, rough}, {"cumulative", running},  {"matmul", multiply_matrices, 0, 3},
      {"einsum", contract},      {"scatter_add", scatter}, {"softmax", normalise},
      {"conv2d", convolve},      {"pool", pool},           {"chain", chain_products},
  };
}

}  // namespace jacana::testing
