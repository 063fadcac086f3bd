#include "jit/structure/diagonal.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "jit/kernel/element.hpp"
#include "jit/structure/split_axes.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

constexpr ScalarFunction spread_function{"diagonal", 2, [](std::span<const Element> x, DType) {
                                           return choose(x[0].real == x[1].real, x[2], x[3]);
                                         }};

/// A shape with its axes split, so that each of some digits is an axis.
class SplitShape {
 public:
  SplitShape(const Shape& whole, const Constraints& constraints) : rank_(whole.size()) {
    for (int axis = 0; axis < std::ssize(whole); ++axis) {
      std::set<std::int64_t, std::greater<>> cuts = {1};
      for (const Constraint& constraint : constraints) {
        for (const Digit& digit : {constraint.row, constraint.column}) {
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

  Shape without_rows(const Constraints& constraints) const {
    Shape shape = shape_;
    for (const Constraint& constraint : constraints) shape[(*this)[constraint.row]] = 1;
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

Constraints without(Constraints constraints, const Constraints& dropped) {
  std::erase_if(constraints, [&](const Constraint& own) { return std::ranges::count(dropped, own) > 0; });
  return constraints;
}

/// Gives `x.values` the digit `row` back, which is the sum of the rows of `constraints`, and drops those.
void spread(GraphBuilder& graph, Diagonal& x, const Digit& row, const Constraints& constraints) {
  x.constraints = without(x.constraints, constraints);
  Constraints all = x.constraints;
  for (const Constraint& constraint : constraints) all.push_back({row, constraint.column});
  const SplitShape axes(x.shape, all);
  const TensorType type{graph[x.values].type.dtype, axes.without_rows(x.constraints)};

  IndexMap actual(1, axes.rank());
  IndexMap wanted = actual;
  actual.coefficient(0, axes[row]) = 1;
  for (const Constraint& constraint : constraints) {
    wanted.coefficient(0, axes[constraint.column]) = constraint.row.inner / row.inner;
    wanted.constant(0) += constraint.offset;
  }
  const NodeId iota = graph.add({Iota{}, {row.extent < (1 << 30) ? int32 : int64, {row.extent}}});
  const NodeId whole =
      graph.add({Elementwise{&spread_function},
                 type,
                 {graph.view(iota, type.shape, actual), graph.view(iota, type.shape, wanted),
                  graph.broadcast(graph.reshape(x.values, axes.without_rows(all)), type.shape),
                  graph.filled(x.outside, type)}});
  x.values = graph.reshape(whole, axes.merged(type.shape));
}

/// Two constraints whose rows and columns are neighbours alike are one.
void join_neighbours(Constraints& constraints) {
  const auto is_above = [](const Digit& outer, const Digit& inner) {
    return outer.axis == inner.axis && outer.inner == inner.inner * inner.extent;
  };
  std::ranges::sort(constraints, {}, [](const Constraint& constraint) {
    return std::pair(constraint.row.axis, constraint.row.inner);
  });
  for (auto outer = std::ssize(constraints) - 1; outer > 0; --outer) {
    Constraint& inner = constraints[outer - 1];
    if (inner.is_window() || constraints[outer].is_window()) continue;
    if (!is_above(constraints[outer].row, inner.row) || !is_above(constraints[outer].column, inner.column))
      continue;
    inner.row.extent = inner.column.extent *= constraints[outer].row.extent;
    constraints.erase(constraints.begin() + outer);
  }
}

/// The inner and the outer part of a constraint that is no window.
std::pair<Constraint, Constraint> split(const Constraint& constraint, std::int64_t inner_extent) {
  const auto inner = [&](const Digit& digit) { return Digit{digit.axis, digit.inner, inner_extent}; };
  const auto outer = [&](const Digit& digit) {
    return Digit{digit.axis, digit.inner * inner_extent, digit.extent / inner_extent};
  };
  return {{inner(constraint.row), inner(constraint.column)},
          {outer(constraint.row), outer(constraint.column)}};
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
void align_window(GraphBuilder& graph, Diagonal& x, Constraint& constraint) {
  constexpr std::int64_t most_windows = 4;
  const std::int64_t length = constraint.column.extent;
  const std::int64_t count = constraint.row.extent / length;
  if (count == 1 || count > most_windows || constraint.offset % length != 0 ||
      constraint.row.extent % length != 0)
    return;
  if (!x.is_outside({}, graph[x.values].type.dtype)) return;
  x.values = graph.padded(x.values, {constraint.row.axis, constraint.offset / length}, count);
  constraint.row.extent = length;
  constraint.offset = 0;
}

}  // namespace

bool is_zero(const Constant& constant, DType dtype) {
  const int sign_shift = is_wide(register_type(dtype)) ? 1 : 33;
  return is_inexact(dtype) && ((constant.real | constant.imag) << sign_shift) == 0;
}

bool is_zeros(const GraphBuilder& graph, NodeId id) {
  const auto keeps_zeros = [](const Node& node) {
    const auto* op = node.as<Elementwise>();
    return op != nullptr ? op->function->role == ScalarFunction::Role::cast : node.is<View, Reshape>();
  };
  while (keeps_zeros(graph[id])) id = graph[id].inputs[0];
  return graph.constant_of(id) == Constant{};
}

bool Diagonal::is_outside(const Constant& constant, DType dtype) const {
  return constant == outside || (derivative && is_zero(constant, dtype) && is_zero(outside, dtype));
}

Constraints clear_of(Constraints constraints, int axis) {
  std::erase_if(constraints, [&](const Constraint& constraint) {
    return constraint.row.axis == axis || constraint.column.axis == axis;
  });
  return constraints;
}

Shape compact_shape(Shape shape, const Constraints& constraints) {
  for (const Constraint& constraint : constraints) shape[constraint.row.axis] /= constraint.row.extent;
  return shape;
}

Diagonal restricted(GraphBuilder& graph, const Diagonal& x, const Constraints& kept) {
  std::map<int, Constraints> dropped_by_axis;
  for (const Constraint& constraint : without(x.constraints, kept))
    dropped_by_axis[constraint.row.axis].push_back(constraint);
  Diagonal result = x;
  for (const auto& [axis, constraints] : dropped_by_axis) {
    // An axis that comes back whole need not be split, and then merged by a reshape that would store it.
    if (compact_shape(x.shape, constraints)[axis] == 1) {
      spread(graph, result, {axis, 1, x.shape[axis]}, constraints);
      continue;
    }
    for (const Constraint& constraint : constraints) spread(graph, result, constraint.row, {constraint});
  }
  return result;
}

NodeId on_diagonals(GraphBuilder& graph, const Diagonal& x, const Constraints& by_column,
                    const Constraints& by_row) {
  Constraints all = by_column;
  all.insert(all.end(), by_row.begin(), by_row.end());
  const SplitShape axes(x.shape, all);
  const bool is_compact = !x.constraints.empty();
  Shape shape = axes.without_rows(by_column);
  IndexMap map = IndexMap::identity(axes.rank());
  for (const Constraint& constraint : by_column) {
    map.set_constant(axes[constraint.row], constraint.offset);
    if (constraint.column.extent > 1) map.coefficient(axes[constraint.row], axes[constraint.column]) = 1;
  }
  for (const Constraint& constraint : by_row) {
    shape[axes[constraint.row]] = std::exchange(shape[axes[constraint.column]], 1);
    map.constant(axes[constraint.row]) = constraint.offset;
    map.coefficient(axes[constraint.column], axes[constraint.row]) = 1;
  }
  for (const Constraint& constraint : all) {
    if (is_compact) map.set_constant(axes[constraint.row], 0);
  }
  const NodeId source = graph.reshape(x.values, is_compact ? axes.without_rows(all) : axes.shape());
  return graph.reshape(graph.view(source, shape, std::move(map)), axes.merged(shape));
}

Diagonal exchanged(GraphBuilder& graph, Diagonal x, const Constraints& which) {
  if (which.empty()) return x;
  Constraints constraints = without(x.constraints, which);
  x.values = on_diagonals(graph, x, constraints, which);
  for (const Constraint& constraint : which) constraints.push_back({constraint.column, constraint.row});
  x.constraints = std::move(constraints);
  return x;
}

Diagonal reshaped(GraphBuilder& graph, const Diagonal& x, const Shape& shape) {
  Diagonal parts = x;
  Constraints kept;
  Constraints after;
  for (std::size_t i = 0; i < parts.constraints.size(); ++i) {
    Constraint constraint = parts.constraints[i];
    Constraint moved{digit_in(shape, x.shape, constraint.row), digit_in(shape, x.shape, constraint.column),
                     constraint.offset};
    const std::int64_t extent = std::min(moved.row.extent, moved.column.extent);
    if (constraint.is_window()) {
      if (moved.column.extent != constraint.column.extent ||
          moved.row != Digit{moved.row.axis, 1, constraint.row.extent} ||
          shape[moved.row.axis] != constraint.row.extent)
        continue;
    } else if (extent == 1 || std::max(moved.row.extent, moved.column.extent) % extent != 0) {
      continue;
    } else if (extent < constraint.row.extent) {
      const auto [inner, outer] = split(constraint, extent);
      parts.constraints[i] = constraint = inner;
      parts.constraints.push_back(outer);
      moved.row.extent = moved.column.extent = extent;
    }
    kept.push_back(constraint);
    after.push_back(moved);
  }
  join_neighbours(after);
  const NodeId values = graph.reshape(restricted(graph, parts, kept).values, compact_shape(shape, after));
  return {shape, values, after, x.outside, x.derivative};
}

Diagonal viewed(GraphBuilder& graph, const Diagonal& x, const Shape& shape, const IndexMap& map) {
  Constraints kept;
  Constraints after;
  for (const Constraint& constraint : x.constraints) {
    const std::optional<int> row = variable_along(map, constraint.row.axis, shape);
    const std::optional<int> column = variable_along(map, constraint.column.axis, shape);
    if (!row || !column || shape[*row] != x.shape[constraint.row.axis]) continue;
    Constraint moved = constraint;
    moved.row.axis = *row;
    moved.column.axis = *column;
    if (shape[*column] != x.shape[constraint.column.axis]) {
      if (constraint.row.extent != shape[*row] || constraint.column.extent != x.shape[constraint.column.axis])
        continue;
      moved.column.extent = shape[*column];
      moved.offset += map.constant(constraint.column.axis);
    }
    kept.push_back(constraint);
    after.push_back(moved);
  }
  const TensorType type{graph[x.values].type.dtype, compact_shape(shape, after)};
  const NodeId values = add_before_merging(graph, {View{map}, type, {restricted(graph, x, kept).values}});
  Diagonal result{shape, values, after, x.outside, x.derivative};
  for (Constraint& constraint : result.constraints) align_window(graph, result, constraint);
  return result;
}

}  // namespace jacana::passes
