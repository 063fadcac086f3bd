#include "runtime/ops/nn/windows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "jacana/elementwise.hpp"
#include "jacana/indexing.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/products.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/contract.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/views.hpp"

// A transpose spreads each window back over the axis. Positions that are equal modulo the stride, which are
// one phase, all get the same elements of the windows. So each phase is a sliding window again, with a stride
// of 1.
namespace jacana::ops {
namespace {

using namespace trace;
using std::int64_t;

Shape each_window(const Windows& windows, int64_t Window::* field) {
  Shape values;
  for (const Window& window : windows) values.push_back(window.*field);
  return values;
}

/// Neighbouring phases that get neighbouring elements of the same windows.
struct Phases {
  int64_t count = 1;
  /// The first phase gets these elements, the last one first: `first + i * step`, for i below `over.size`.
  int64_t first = 0;
  int64_t step = 1;
  /// Over the windows, for each position of the phase. Its size is 0 if no window reaches the phase.
  Window over;
};

std::vector<Phases> phases_of(const Window& window, int64_t extent) {
  const int64_t stride = window.stride;
  const int64_t common = std::gcd(stride, window.dilation);
  const int64_t step = stride / common;
  const int64_t positions = (extent + stride - 1) / stride;
  std::vector<std::pair<int64_t, int64_t>> reached;
  for (int64_t first = 0; first < std::min(step, window.size); ++first)
    reached.emplace_back(((((first * window.dilation) - window.before) % stride) + stride) % stride, first);
  const int64_t phase_count = std::min(stride, extent);
  std::erase_if(reached, [&](const auto& entry) { return entry.first >= phase_count; });
  std::ranges::sort(reached);

  std::vector<Phases> groups;
  int64_t next = 0;
  const auto skip_to = [&](int64_t phase) {
    if (phase > next) groups.push_back({.count = phase - next, .over = {.size = 0, .count = positions}});
    next = phase + 1;
  };
  for (const auto& [phase, first] : reached) {
    skip_to(phase);
    const int64_t size = (window.size - first + step - 1) / step;
    const int64_t last = first + ((size - 1) * step);
    const int64_t before = ((last * window.dilation) - window.before - phase) / stride;
    Phases* previous = groups.empty() ? nullptr : &groups.back();
    if (previous != nullptr && previous->over.size == size && previous->over.before == before &&
        previous->first + previous->count == first) {
      ++previous->count;
    } else {
      groups.push_back({1, first, step, {size, 1, window.dilation / common, before, positions}});
    }
  }
  skip_to(phase_count);
  return groups;
}

/// The last axes are the phases of each of these extents, and then the positions within a phase of each.
Tensor interleaved(const Tensor& x, const Shape& extents) {
  const auto axes = static_cast<int>(extents.size());
  const int first = x.ndim() - (2 * axes);
  std::vector<int> order(first);
  std::iota(order.begin(), order.end(), 0);
  Shape shape = head(x.shape(), first);
  for (int i = first; i < first + axes; ++i) {
    order.insert(order.end(), {i + axes, i});
    shape.push_back(x.shape()[i + axes] * x.shape()[i]);
  }
  Tensor result = reshaped(permuted(x, order), shape);
  for (int i = 0; i < axes; ++i) result = slice(result, first + i, 0, extents[i]);
  return result;
}

/// Element j of the result is element `j + shift` of `x`, or zero.
Tensor shifted_by(const Tensor& x, int axis, int64_t shift, int64_t extent) {
  const int64_t start = std::clamp<int64_t>(-shift, 0, extent);
  const int64_t count = std::max<int64_t>(0, std::min(extent, x.shape()[axis] - shift) - start);
  return embedded(slice(x, axis, start + shift, count), axis, start, extent);
}

/// Turns the axis of a window's elements into phases, and that of the windows into positions within them.
Tensor overlap_added(const Tensor& x, int elements, int along, const Window& window, int64_t extent) {
  constexpr int64_t most_shifted_copies = 16;
  Shape shape = x.shape();
  if (window.size > most_shifted_copies * (window.stride / std::gcd(window.stride, window.dilation))) {
    shape[along] = ((window.count - 1) * window.stride) + window.span();
    shape.erase(shape.begin() + elements);
    const Tensor positions =
        (iota_along(0, 2, window.size) * window.dilation) + (iota_along(1, 2, window.count) * window.stride);
    const Tensor totals = scatter_add(or_zeros({}, {x.dtype(), shape}), positions,
                                      moveaxis(x, elements, along - 1), {along - 1});
    shape.insert(shape.begin() + elements, 1);
    return shifted_by(reshaped(totals, shape), along, window.before, extent);
  }
  Tensors pieces;
  for (const auto& [count, first, step, over] : phases_of(window, extent)) {
    Tensor total;
    for (int64_t i = 0; i < over.size; ++i) {
      const int64_t shift = ((over.size - 1 - i) * over.dilation) - over.before;
      total = derivative_sum(
          total, shifted_by(slice(x, elements, first + (i * step), count), along, shift, over.count));
    }
    shape[elements] = count;
    shape[along] = over.count;
    pieces.push_back(or_zeros(total, {x.dtype(), shape}));
  }
  return concatenated(std::move(pieces), elements);
}

/// The shape of patches, with an axis for the channels and two for each that the windows slide along.
Shape split_shape(const Shape& leading, const Windows& windows) {
  return joined(leading, each_window(windows, &Window::size), each_window(windows, &Window::count));
}

/// The transpose of `patches`.
Tensor folded(const Tensor& x, const Windows& windows, const Shape& extents) {
  const auto axes = static_cast<int>(windows.size());
  Shape leading = head(x.shape(), x.ndim() - 1);
  leading.back() /= element_count(each_window(windows, &Window::size));
  Tensor total = reshaped(x, split_shape(leading, windows));
  for (int i = 0, axis = x.ndim() - 1; i < axes; ++i, ++axis)
    total = overlap_added(total, axis, axis + axes, windows[i], extents[i]);
  return interleaved(total, extents);
}

Tensor product_of(const Tensor& left, const Tensor& right, bool derivative) {
  return derivative ? derivative_matmul(left, right) : matmul(left, right);
}

struct Patches : Primitive, TransposesWithProduct {
  explicit Patches(Windows windows) : Primitive({"windows", {Form::move}}), windows(std::move(windows)) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    const auto axes = static_cast<int>(windows.size());
    const int rank = x[0]->type().rank();
    ir::Value padded = x[0];
    ir::IndexMap map(rank, rank + axes);
    for (int i = 0; i < rank - axes; ++i) map.coefficient(i, i) = 1;
    for (int axis = rank - axes; const Window& window : windows) {
      const int64_t start = std::max<int64_t>(window.before, 0);
      const int64_t end = start - window.before + ((window.count - 1) * window.stride) + window.span();
      ir::TensorType type = padded->type();
      type.shape[axis] = std::max(start + type.shape[axis], end);
      if (type != padded->type()) padded = ir::make(ir::Pad{axis, start}, std::move(type), {padded});
      map.constant(axis) = start - window.before;
      map.coefficient(axis, axis) = window.size > 1 ? window.dilation : 0;
      map.coefficient(axis, axis + axes) = window.count > 1 ? window.stride : 0;
      ++axis;
    }
    return {
        ir::reshape(ir::view(padded, split_shape(head(x[0]->shape(), rank - axes), windows), std::move(map)),
                    results[0].shape)};
  }

  Tensors transpose(const Equation& at, const Mask& /*linear*/, const Tensors& dy) const override {
    const Tensor& x = at.inputs[0];
    if (x.size() == 0) return {Tensor{}};
    const Shape extents = tail(x.shape(), x.ndim() - windows.size());
    return {cast(folded(cast(dy[0], working_dtype(x.dtype())), windows, extents), x.dtype())};
  }

  Tensor transpose_product(const Equation& at, const Tensor& left, const Tensor& dy) const override {
    const Shape& shape = at.inputs[0].shape();
    const std::size_t batch = dy.ndim() - 2;
    if (head(shape, batch) != head(dy.shape(), batch) || at.inputs[0].size() == 0) return {};
    return transposed_convolution(left, dy, windows, tail(shape, batch + 1), true);
  }

  Batch batch(const Equation& /*at*/, const Batch& x, int64_t /*size*/) const override {
    return {{patches(x[0].value, windows)}};
  }

  Windows windows;
};

/// One product for each choice of a group of phases on every axis.
class PhaseProducts {
 public:
  /// `filters` is (batch..., outputs, channels, window...), and `y` is (batch..., outputs, windows...).
  PhaseProducts(Tensor filters, Tensor y, const Windows& windows, const Shape& extents, bool derivative)
      : filters_(std::move(filters)),
        y_(std::move(y)),
        derivative_(derivative),
        batch_(y_.ndim() - 1 - static_cast<int>(windows.size())) {
    for (std::size_t i = 0; i < windows.size(); ++i) groups_.push_back(phases_of(windows[i], extents[i]));
  }

  /// In the form that `interleaved` takes.
  Tensor all(const std::vector<Phases>& chosen = {}) const {
    if (chosen.size() == groups_.size()) return product(chosen);
    Tensors pieces;
    for (const Phases& group : groups_[chosen.size()])
      pieces.push_back(all(joined(chosen, std::vector{group})));
    return concatenated(std::move(pieces), batch_ + 1 + static_cast<int>(chosen.size()));
  }

 private:
  Tensor product(const std::vector<Phases>& chosen) const {
    Windows in_filters;
    Windows in_y;
    for (const Phases& group : chosen) {
      in_filters.push_back({group.over.size, 1, group.step, -group.first, group.count});
      in_y.push_back(group.over);
    }
    const Shape phases = each_window(in_filters, &Window::count);
    const Shape sizes = each_window(in_y, &Window::size);
    const int64_t channels = filters_.shape()[batch_ + 1];
    Shape shape =
        joined(head(y_.shape(), batch_), Shape{channels}, phases, each_window(in_y, &Window::count));
    if (element_count(sizes) == 0) return or_zeros({}, {y_.dtype(), std::move(shape)});

    const Shape leading = head(filters_.shape(), batch_ + 2);
    Tensor taken =
        reshaped(patches(filters_, in_filters), joined(leading, sizes, Shape{element_count(phases)}));
    for (int axis = batch_ + 2; axis < taken.ndim() - 1; ++axis) taken = flipped(taken, axis);
    taken = moveaxis(moveaxis(taken, batch_ + 1, batch_), -1, batch_ + 1);
    const Tensor right = patches(y_, in_y);
    const Tensor left = reshaped(
        taken, joined(head(leading, batch_), Shape{channels * element_count(phases), right.shape()[batch_]}));
    return reshaped(product_of(left, right, derivative_), std::move(shape));
  }

  Tensor filters_;
  Tensor y_;
  bool derivative_;
  int batch_;
  std::vector<std::vector<Phases>> groups_;
};

}  // namespace

Shape per_axis(std::string_view operation, std::string_view name, const Shape& given, int axes,
               int64_t least) {
  constexpr int64_t greatest = 1 << 28;
  const auto in_range = [&](int64_t number) { return number >= least && number <= greatest; };
  if ((given.size() == 1 || std::ssize(given) == axes) && std::ranges::all_of(given, in_range))
    return given.size() == 1 ? Shape(axes, given[0]) : given;
  throw ValueError(fmt::format("{}: {} is {}. Give {} from {} to 2^28.", operation, name, to_string(given),
                               axes == 1 ? "one number" : "one or two numbers", least));
}

void check_image(std::string_view operation, const Tensor& x, int axes) {
  if (x.ndim() == axes + 1 || x.ndim() == axes + 2) return;
  throw ShapeError(
      fmt::format("{}: the input has the shape {}. Give it (batch, channels, {}), or leave the batch out.",
                  operation, to_string(x.shape()), axes == 1 ? "length" : "height, width"));
}

void count_windows(std::string_view operation, Window& window, const Tensor& x, int axis, int64_t after) {
  const int64_t room = window.before + x.shape()[axis] + after - window.span();
  if (room < 0) {
    throw ShapeError(fmt::format(
        "{}: a window that spans {} does not fit in the input of shape {}. Pad it, or use a smaller window.",
        operation, window.span(), to_string(x.shape())));
  }
  window.count = (room / window.stride) + 1;
}

Tensor patches(const Tensor& x, const Windows& windows) {
  const std::size_t channels = x.ndim() - windows.size() - 1;
  Shape padded = x.shape();
  for (std::size_t axis = channels + 1; const Window& window : windows)
    padded[axis++] += std::abs(window.before) + ((window.count - 1) * window.stride) + window.span();
  check_countable("windows", padded, x.dtype());
  check_type("windows", {x.dtype(), split_shape(head(x.shape(), channels + 1), windows)});
  Shape shape = head(x.shape(), channels + 1);
  shape.back() *= element_count(each_window(windows, &Window::size));
  shape.push_back(element_count(each_window(windows, &Window::count)));
  return emit(Patches(windows), {x}, {x.dtype(), std::move(shape)});
}

Tensor transposed_convolution(const Tensor& filters, const Tensor& y, const Windows& windows,
                              const Shape& extents, bool derivative) {
  const Shape sizes = each_window(windows, &Window::size);
  const Shape channels = {filters.shape().back() / element_count(sizes)};
  // So few channels would be too few rows for a product. But their patches are hardly larger than y.
  constexpr int64_t least_rows = 8;
  const int64_t outputs = filters.shape()[filters.ndim() - 2];
  if (channels[0] < least_rows && outputs >= least_rows && filters.shape().back() <= 4 * outputs)
    return folded(product_of(matrix_transpose(filters), y, derivative), windows, extents);
  const PhaseProducts products(
      reshaped(filters, joined(head(filters.shape(), filters.ndim() - 1), channels, sizes)),
      reshaped(y, joined(head(y.shape(), y.ndim() - 1), each_window(windows, &Window::count))), windows,
      extents, derivative);
  return interleaved(products.all(), extents);
}

}  // namespace jacana::ops
