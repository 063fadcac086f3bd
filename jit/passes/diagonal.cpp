#include "jit/passes/diagonal.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "jit/ir/element.hpp"
#include "jit/passes/split_axes.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

constexpr ScalarFunction spread_function{"diagonal", 2, [](std::span<const Element> x, DType) {
                                           return choose(x[0].real == x[1].real, x[2], x[3]);
                                         }};

/// A shape with its axes split, so that each of some digits is an axis.
class Frame {
 public:
  Frame(const Shape& whole, const Ties& ties) : rank_(whole.size()) {
    for (int axis = 0; axis < std::ssize(whole); ++axis) {
      std::set<std::int64_t, std::greater<>> cuts = {1};
      for (const Tie& tie : ties) {
        for (const Digit& digit : {tie.row, tie.column}) {
          if (digit.axis == axis) cuts.insert({digit.inner, digit.inner * digit.extent});
        }
      }
      std::int64_t outer = whole[axis];
      for (const std::int64_t cut : cuts) {
        if (cut == outer && cut > 1) continue;
        digits_.push_back({axis, cut, outer / cut});
        shape_.push_back(outer / cut);
        outer = cut;
      }
    }
  }

  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int operator[](const Digit& digit) const {
    return static_cast<int>(std::ranges::find(digits_, digit) - digits_.begin());
  }

  Shape without_rows(const Ties& ties) const {
    Shape shape = shape_;
    for (const Tie& tie : ties) shape[(*this)[tie.row]] = 1;
    return shape;
  }

  /// Undoes the split, for a shape that has other extents.
  Shape merged(const Shape& split) const {
    Shape shape(rank_, 1);
    for (std::size_t i = 0; i < split.size(); ++i) shape[digits_[i].axis] *= split[i];
    return shape;
  }

 private:
  std::size_t rank_;
  std::vector<Digit> digits_;
  Shape shape_;
};

/// Gives `x.values` the digit `row` back, which is the sum of the rows of `ties`, and drops those.
void spread(GraphBuilder& graph, Diagonal& x, const Digit& row, const Ties& ties) {
  std::erase_if(x.ties, [&](const Tie& tie) { return std::ranges::count(ties, tie) > 0; });
  Ties all = x.ties;
  for (const Tie& tie : ties) all.push_back({row, tie.column});
  const Frame frame(x.shape, all);
  const TensorType type{graph[x.values].type.dtype, frame.without_rows(x.ties)};

  IndexMap actual(1, frame.rank());
  IndexMap wanted = actual;
  actual.coefficient(0, frame[row]) = 1;
  for (const Tie& tie : ties) {
    wanted.coefficient(0, frame[tie.column]) = tie.row.inner / row.inner;
    wanted.constant(0) += tie.offset;
  }
  const NodeId iota = graph.add({Iota{}, {row.extent < (1 << 30) ? int32 : int64, {row.extent}}});
  const NodeId whole =
      graph.add({Elementwise{&spread_function},
                 type,
                 {graph.view(iota, type.shape, actual), graph.view(iota, type.shape, wanted),
                  graph.broadcast(graph.reshape(x.values, frame.without_rows(all)), type.shape),
                  graph.filled(x.outside, type)}});
  x.values = graph.reshape(whole, frame.merged(type.shape));
}

/// Two ties whose rows and columns are neighbours alike are one.
void join_neighbours(Ties& ties) {
  const auto is_above = [](const Digit& outer, const Digit& inner) {
    return outer.axis == inner.axis && outer.inner == inner.inner * inner.extent;
  };
  std::ranges::sort(ties, {}, [](const Tie& tie) { return std::pair(tie.row.axis, tie.row.inner); });
  for (auto outer = std::ssize(ties) - 1; outer > 0; --outer) {
    Tie& inner = ties[outer - 1];
    if (inner.is_window() || ties[outer].is_window()) continue;
    if (!is_above(ties[outer].row, inner.row) || !is_above(ties[outer].column, inner.column)) continue;
    inner.row.extent = inner.column.extent *= ties[outer].row.extent;
    ties.erase(ties.begin() + outer);
  }
}

/// The inner and the outer part of a tie that is no window.
std::pair<Tie, Tie> split(const Tie& tie, std::int64_t inner_extent) {
  const auto inner = [&](const Digit& digit) { return Digit{digit.axis, digit.inner, inner_extent}; };
  const auto outer = [&](const Digit& digit) {
    return Digit{digit.axis, digit.inner * inner_extent, digit.extent / inner_extent};
  };
  return {{inner(tie.row), inner(tie.column)}, {outer(tie.row), outer(tie.column)}};
}

/// In another shape, as much of the inner end of a digit as lies evenly within one axis.
Digit digit_in(const Shape& shape, const Shape& before, const Digit& digit) {
  const std::int64_t stride = dense_strides(before)[digit.axis] * digit.inner;
  const Shape strides = dense_strides(shape);
  int axis = 0;
  while (strides[axis] > stride) ++axis;
  const std::int64_t span = strides[axis] * shape[axis];
  if (stride % strides[axis] != 0 || span % stride != 0) return {};
  const std::int64_t extent = std::min(digit.extent, span / stride);
  const bool is_even = std::max(digit.extent, span / stride) % extent == 0;
  return {axis, stride / strides[axis], is_even ? extent : 1};
}

/// Equal windows that tile their rows become a digit of those, so that they can be added to each other.
void align_window(GraphBuilder& graph, Diagonal& x, Tie& tie) {
  constexpr std::int64_t most_windows = 4;
  const std::int64_t length = tie.column.extent;
  const std::int64_t count = tie.row.extent / length;
  if (count == 1 || count > most_windows || tie.offset % length != 0 || tie.row.extent % length != 0) return;
  if (!x.is_outside({}, graph[x.values].type.dtype)) return;
  x.values = graph.padded(x.values, {tie.row.axis, tie.offset / length}, count);
  tie.row.extent = length;
  tie.offset = 0;
}

}  // namespace

bool is_zero(const Constant& constant, DType dtype) {
  const int sign_shift = is_wide(register_type(dtype)) ? 1 : 33;
  return is_inexact(dtype) && ((constant.real | constant.imag) << sign_shift) == 0;
}

bool Diagonal::is_outside(const Constant& constant, DType dtype) const {
  return constant == outside || (derivative && is_zero(constant, dtype) && is_zero(outside, dtype));
}

Ties clear_of(Ties ties, int axis) {
  std::erase_if(ties, [&](const Tie& tie) { return tie.row.axis == axis || tie.column.axis == axis; });
  return ties;
}

Shape compact_shape(Shape shape, const Ties& ties) {
  for (const Tie& tie : ties) shape[tie.row.axis] /= tie.row.extent;
  return shape;
}

Diagonal restricted(GraphBuilder& graph, const Diagonal& x, const Ties& kept) {
  std::map<int, Ties> dropped_by_axis;
  for (const Tie& tie : x.ties) {
    if (std::ranges::count(kept, tie) == 0) dropped_by_axis[tie.row.axis].push_back(tie);
  }
  Diagonal result = x;
  for (const auto& [axis, ties] : dropped_by_axis) {
    // An axis that comes back whole need not be split, and then merged by a reshape that would store it.
    if (compact_shape(x.shape, ties)[axis] == 1) {
      spread(graph, result, {axis, 1, x.shape[axis]}, ties);
      continue;
    }
    for (const Tie& tie : ties) spread(graph, result, tie.row, {tie});
  }
  return result;
}

NodeId on_diagonals(GraphBuilder& graph, const Diagonal& x, const Ties& by_column, const Ties& by_row) {
  Ties all = by_column;
  all.insert(all.end(), by_row.begin(), by_row.end());
  const Frame frame(x.shape, all);
  const bool is_compact = !x.ties.empty();
  Shape shape = frame.without_rows(by_column);
  IndexMap map = IndexMap::identity(frame.rank());
  for (const Tie& tie : by_column) {
    map.set_constant(frame[tie.row], tie.offset);
    if (tie.column.extent > 1) map.coefficient(frame[tie.row], frame[tie.column]) = 1;
  }
  for (const Tie& tie : by_row) {
    shape[frame[tie.row]] = std::exchange(shape[frame[tie.column]], 1);
    map.constant(frame[tie.row]) = tie.offset;
    map.coefficient(frame[tie.column], frame[tie.row]) = 1;
  }
  for (const Tie& tie : all) {
    if (is_compact) map.set_constant(frame[tie.row], 0);
  }
  const NodeId source = graph.reshape(x.values, is_compact ? frame.without_rows(all) : frame.shape());
  return graph.reshape(graph.view(source, shape, std::move(map)), frame.merged(shape));
}

Diagonal exchanged(GraphBuilder& graph, Diagonal x, const Ties& which) {
  if (which.empty()) return x;
  Ties ties = x.ties;
  std::erase_if(ties, [&](const Tie& tie) { return std::ranges::count(which, tie) > 0; });
  x.values = on_diagonals(graph, x, ties, which);
  for (const Tie& tie : which) ties.push_back({tie.column, tie.row});
  x.ties = std::move(ties);
  return x;
}

Diagonal reshaped(GraphBuilder& graph, const Diagonal& x, const Shape& shape) {
  Diagonal parts = x;
  Ties kept;
  Ties after;
  for (std::size_t i = 0; i < parts.ties.size(); ++i) {
    Tie tie = parts.ties[i];
    Tie moved{digit_in(shape, x.shape, tie.row), digit_in(shape, x.shape, tie.column), tie.offset};
    const std::int64_t extent = std::min(moved.row.extent, moved.column.extent);
    if (tie.is_window()) {
      if (moved.column.extent != tie.column.extent || moved.row != Digit{moved.row.axis, 1, tie.row.extent} ||
          shape[moved.row.axis] != tie.row.extent)
        continue;
    } else if (extent == 1 || std::max(moved.row.extent, moved.column.extent) % extent != 0) {
      continue;
    } else if (extent < tie.row.extent) {
      const auto [inner, outer] = split(tie, extent);
      parts.ties[i] = tie = inner;
      parts.ties.push_back(outer);
      moved.row.extent = moved.column.extent = extent;
    }
    kept.push_back(tie);
    after.push_back(moved);
  }
  join_neighbours(after);
  const NodeId values = graph.reshape(restricted(graph, parts, kept).values, compact_shape(shape, after));
  return {shape, values, after, x.outside, x.derivative};
}

Diagonal viewed(GraphBuilder& graph, const Diagonal& x, const Shape& shape, const IndexMap& map) {
  Ties kept;
  Ties after;
  for (const Tie& tie : x.ties) {
    const std::optional<int> row = variable_along(map, tie.row.axis, shape);
    const std::optional<int> column = variable_along(map, tie.column.axis, shape);
    if (!row || !column || shape[*row] != x.shape[tie.row.axis]) continue;
    Tie moved = tie;
    moved.row.axis = *row;
    moved.column.axis = *column;
    if (shape[*column] != x.shape[tie.column.axis]) {
      if (tie.row.extent != shape[*row] || tie.column.extent != x.shape[tie.column.axis]) continue;
      moved.column.extent = shape[*column];
      moved.offset += map.constant(tie.column.axis);
    }
    kept.push_back(tie);
    after.push_back(moved);
  }
  const TensorType type{graph[x.values].type.dtype, compact_shape(shape, after)};
  const NodeId values = add_before_merging(graph, {View{map}, type, {restricted(graph, x, kept).values}});
  Diagonal result{shape, values, after, x.outside, x.derivative};
  for (Tie& tie : result.ties) align_window(graph, result, tie);
  return result;
}

}  // namespace jacana::passes
