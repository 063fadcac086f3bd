#include <numeric>

#include "tests/random/steps/steps.hpp"

namespace jacana::testing {
namespace {

std::vector<Subscript> some_slices(Draw& draw, const Tensor& x) {
  std::vector<Subscript> subscripts;
  for (const std::int64_t extent : x.shape()) {
    const int size = static_cast<int>(extent);
    if (draw.number(0, 5) == 5) subscripts.emplace_back(NewAxis{});
    const int form = draw.number(0, 4);
    if (form == 4 && size > 0) {
      subscripts.emplace_back(Tensor(draw.number(-size, size - 1)));
    } else if (form == 3) {
      subscripts.emplace_back(Slice{.step = draw.one_of({-1, 2, -2, 3})});
    } else {
      subscripts.emplace_back(Slice{draw.number(0, size / 3), size - draw.number(0, size / 3)});
    }
  }
  return subscripts;
}

/// Positions along the first axis, and perhaps the last.
std::vector<Subscript> some_positions(Draw& draw, const Tensor& x) {
  need_axes(x, 1);
  const Shape shape{draw.extent()};
  const Tensor first = draw.positions(shape, x.shape()[0]);
  if (x.ndim() == 1 || !draw.coin()) return {first};
  return {first, Ellipsis{}, draw.positions(shape, x.shape().back())};
}

Tensor overwrite(Draw& draw, const Tensor& x) {
  const std::vector<Subscript> subscripts = draw.coin() ? some_positions(draw, x) : some_slices(draw, x);
  return updated(x, subscripts, flip(index(x, subscripts)));
}

Tensor permute(Draw& draw, const Tensor& x) {
  const int from = draw.axis(x);
  const int to = draw.axis(x);
  if (!draw.coin()) return moveaxis(x, from, to);
  std::vector<int> axes(x.ndim());
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::swap(axes[from], axes[to]);
  return permute_dims(x, axes);
}

Tensor regroup(Draw& draw, const Tensor& x) {
  const std::int64_t first = draw.one_of({1, 2, 3, 4, 17});
  return draw.one_of<Unary>({positive, [](const Tensor& u) { return squeeze(u); }})(
      draw.coin() ? reshape(x, {first, -1}) : reshape(x, {-1, first}));
}

Tensor broadcast(Draw& draw, const Tensor& x) {
  if (draw.number(0, 3) == 3) return broadcast_arrays({x, draw.partner(x)})[0];
  if (x.ndim() == 1 && draw.coin()) return meshgrid({x, flip(x)})[draw.number(0, 1)];
  const int axis = draw.number(0, x.ndim());
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, draw.extent());
  return broadcast_to(expand_dims(x, {axis}), shape);
}

Tensor copies(Draw& draw, const Tensor& x) {
  const int count = draw.number(1, 3);
  return draw.coin() ? repeat(x, count, {draw.axis(x)}) : tile(x, {draw.number(1, 2), count});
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

Tensor restack(Draw& draw, const Tensor& x) {
  const int axis = draw.axis(x);
  if (x.shape()[axis] > 20) throw ValueError("too many parts");
  Tensors parts = unstack(x, {axis});
  for (std::size_t i = 1; i < parts.size(); i += 2) parts[i] = parts[i] * parts[i - 1];
  return stack(parts, {draw.axis(x)});
}

Tensor extend(Draw& draw, const Tensor& x) {
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.ndim());
  for (auto& width : widths) width = {draw.one_of({0, 0, 1, 3, 20}), draw.one_of({0, 0, 2})};
  const char* mode = draw.one_of({"constant", "constant", "edge", "reflect", "symmetric", "wrap"});
  return pad(x, widths, {mode, draw.one_of({0, 0, 1})});
}

Tensor on_diagonal(Draw& draw, const Tensor& x) {
  need_axes(x, 1);
  const Tensor identity = eye(x.shape().back(), {.k = draw.one_of({0, 0, 0, 1, -2}), .dtype = bool_});
  const Tensor rows = expand_dims(x, {-2});
  return draw.coin() ? -astype(identity, x.dtype()) * rows : where(identity, rows, zeros({}, {x.dtype()}));
}

Tensor rotate(Draw& draw, const Tensor& x) {
  const int axis = draw.axis(x);
  if (draw.number(0, 3) < 3) return roll(x, {draw.one_of({1, -1, 0, 2, -3})}, {axis});
  return draw.one_of({fft::fftshift, fft::ifftshift})(x, {axis});
}

Tensor triangle(Draw& draw, const Tensor& x) {
  const int offset = draw.one_of({0, 1, -1});
  if (draw.number(0, 2) == 2) return linalg::diagonal(x, {offset});
  return draw.one_of({tril, triu})(x, offset);
}

Tensor gather(Draw& draw, const Tensor& x) {
  if (draw.number(0, 3) == 3) return index(x, some_positions(draw, x));
  const int axis = draw.axis(x);
  Shape shape = x.shape();
  shape[axis] = draw.extent();
  if (draw.coin()) return take_along_axis(x, draw.positions(shape, x.shape()[axis]), {axis});
  return take(x, draw.positions({shape[axis]}, x.shape()[axis]), {axis});
}

Tensor by_value(Draw& draw, const Tensor& x) {
  switch (draw.number(0, 3)) {
    case 0: return index(x, {x != flip(x)});
    case 1: return stack(nonzero(x));
    case 2: return unique_values(settled(x));
    default: break;
  }
  const Unique unique = unique_all(x);
  return draw.one_of({unique.indices, unique.inverse_indices, unique.counts});
}

}  // namespace

std::vector<RandomStep> layout_steps() {
  return {
      {"index", [](Draw& draw, const Tensor& x) { return index(x, some_slices(draw, x)); }, 0, 3},
      {"updated", overwrite},
      {"moveaxis", permute, 0, 3},
      {"reshape", regroup, 0, 3},
      {"broadcast", broadcast},
      {"tile", copies, 0, 1},
      {"concat", join},
      {"unstack", restack, 0, 1},
      {"pad", extend},
      {"eye", on_diagonal},
      {"roll", rotate},
      {"tril", triangle},
      {"take", gather},
      {"by value", by_value, rough | untraceable | on_host, 1},
  };
}

}  // namespace jacana::testing
