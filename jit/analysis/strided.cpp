#include "jit/analysis/strided.hpp"

#include <algorithm>
#include <ranges>

namespace jacana::passes {
namespace {

/// Appends an inner digit, or lengthens the last one if it carries on from it.
void append_digit(StridedAxis& digits, const StridedDigit& inner) {
  if (inner.extent == 1) return;
  if (digits.empty() || digits.back().step != inner.step.times(inner.extent)) return digits.push_back(inner);
  digits.back() = {digits.back().extent * inner.extent, inner.step};
}

/// Takes the innermost `extent` positions off the digits, as an axis.
std::optional<StridedAxis> split_off(StridedAxis& digits, std::int64_t extent) {
  StridedAxis inner;
  while (extent > 1) {
    if (digits.empty()) return std::nullopt;
    StridedDigit& last = digits.back();
    const std::int64_t taken = std::min(extent, last.extent);
    if (extent % taken != 0 || last.extent % taken != 0) return std::nullopt;
    inner.insert(inner.begin(), {taken, last.step});
    last = {last.extent / taken, last.step.times(taken)};
    if (last.extent == 1) digits.pop_back();
    extent /= taken;
  }
  if (inner.empty()) inner.emplace_back();
  return inner;
}

}  // namespace

Strided Strided::dense(DType dtype, const Shape& shape) {
  Strided layout{dtype, dtype};
  const Shape strides = ir::dense_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    layout.axes.push_back({{shape[axis], {strides[axis]}}});
  return layout;
}

std::optional<Strided> Strided::viewed(const Shape& shape, const ir::IndexMap& map) const {
  Strided view = *this;
  view.axes.clear();
  for (const std::int64_t extent : shape) view.axes.push_back({{extent}});
  for (int axis = 0; axis < rank(); ++axis) {
    std::vector<int> variables;
    for (int variable = 0; variable < map.variables(); ++variable) {
      if (map.coefficient(axis, variable) != 0 && shape[variable] > 1) variables.push_back(variable);
    }
    if (axes[axis].size() == 1) {
      const Place& step = axes[axis][0].step;
      view.origin.add(step, map.constant(axis));
      for (const int variable : variables) {
        std::int64_t inner = map.coefficient(axis, variable);
        for (StridedDigit& digit : std::views::reverse(view.axes[variable])) {
          digit.step.add(step, inner);
          inner *= digit.extent;
        }
      }
      continue;
    }
    // Several digits can only be dealt out whole, among variables that count through them.
    StridedAxis rest = axes[axis];
    std::ranges::sort(variables, {}, [&](int variable) { return map.coefficient(axis, variable); });
    std::int64_t inner = 1;
    for (const int variable : variables) {
      const std::optional<StridedAxis> digits = split_off(rest, shape[variable]);
      StridedAxis& own = view.axes[variable];
      if (!digits || map.coefficient(axis, variable) != inner || own.size() > 1 || own[0].step != Place{})
        return std::nullopt;
      own = *digits;
      inner *= shape[variable];
    }
    if (map.constant(axis) != 0) return std::nullopt;
  }
  return view;
}

std::optional<Strided> Strided::reshaped(const Shape& shape) const {
  StridedAxis digits;
  for (const StridedAxis& axis : axes) {
    for (const StridedDigit& digit : axis) append_digit(digits, digit);
  }
  Strided result = *this;
  result.axes.resize(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    std::optional<StridedAxis> inner = split_off(digits, shape[axis]);
    if (!inner) return std::nullopt;
    result.axes[axis] = std::move(*inner);
  }
  return result;
}

std::optional<Strided> Strided::with_padding(int axis, std::int64_t start, std::int64_t extent) const {
  // The matrix product keeps coordinates in 32 bits.
  constexpr std::int64_t longest = std::int64_t{1} << 29;
  if (padded_count == most_padded_axes || !has_stride(axis) || extent > longest) return std::nullopt;
  Strided result = *this;
  StridedDigit& digit = result.axes[axis][0];
  result.padded[result.padded_count] = {digit.extent, digit.step.offset};
  digit.extent = extent;
  digit.step.padded[result.padded_count++] = 1;
  result.origin.add(digit.step, -start);
  return result;
}

std::int64_t Strided::extent(int axis) const {
  std::int64_t count = 1;
  for (const StridedDigit& digit : axes[axis]) count *= digit.extent;
  return count;
}

bool Strided::has_stride(int axis) const {
  return axes[axis].size() == 1 && axes[axis][0].step == Place{stride(axis)};
}

bool Strided::has_strides() const {
  const auto has_one_digit = [](const StridedAxis& axis) { return axis.size() == 1; };
  return padded_count == 0 && std::ranges::all_of(axes, has_one_digit);
}

std::int64_t Strided::run_length(int axis, std::int64_t spacing) const {
  std::int64_t length = 1;
  for (const StridedDigit& digit : std::views::reverse(axes[axis])) {
    if (digit.step.offset != length * spacing) break;
    length *= digit.extent;
  }
  return length;
}

ir::Interval Strided::reach(int axis) const {
  const auto unpadded = [&](Place place) {
    for (int i = 0; i < padded_count; ++i) place.offset -= place.padded[i] * padded[i].stride;
    return place.offset;
  };
  ir::Interval offsets{unpadded(origin), unpadded(origin)};
  const auto widen = [&](std::int64_t step, std::int64_t extent) {
    (step < 0 ? offsets.low : offsets.high) += step * (extent - 1);
  };
  for (const PaddedAxis& source : padded) widen(source.stride, source.extent);
  for (int other = 0; other < rank(); ++other) {
    if (other == axis) continue;
    for (const StridedDigit& digit : axes[other]) widen(unpadded(digit.step), digit.extent);
  }
  return offsets;
}

std::int64_t Strided::piece_bytes(int axis) const {
  return has_stride(axis) && reach(axis).within(0, stride(axis)) ? stride(axis) * itemsize(dtype) : 0;
}

}  // namespace jacana::passes
