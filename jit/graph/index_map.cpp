#include "jit/graph/index_map.hpp"

#include <algorithm>
#include <cstdlib>

namespace jacana::ir {

IndexMap IndexMap::identity(int axes) {
  IndexMap map(axes, axes);
  for (int axis = 0; axis < axes; ++axis) map.coefficient(axis, axis) = 1;
  return map;
}

IndexMap IndexMap::broadcast(const Shape& from, int rank) {
  const auto axes = static_cast<int>(from.size());
  IndexMap map(axes, rank);
  for (int axis = 0; axis < axes; ++axis) map.coefficient(axis, axis + rank - axes) = from[axis] == 1 ? 0 : 1;
  return map;
}

bool IndexMap::is_constant(int axis) const {
  for (int variable = 0; variable < variables_; ++variable) {
    if (coefficient(axis, variable) != 0) return false;
  }
  return true;
}

bool IndexMap::uses(int variable) const {
  for (int axis = 0; axis < axes_; ++axis) {
    if (coefficient(axis, variable) != 0) return true;
  }
  return false;
}

void IndexMap::set_constant(int axis, std::int64_t value) {
  constant(axis) = value;
  for (int variable = 0; variable < variables_; ++variable) coefficient(axis, variable) = 0;
}

Interval IndexMap::range(int axis, const Shape& extents) const {
  Interval interval{constant(axis), constant(axis)};
  for (int variable = 0; variable < variables_; ++variable) {
    const std::int64_t reach = coefficient(axis, variable) * (extents[variable] - 1);
    (reach < 0 ? interval.low : interval.high) += reach;
  }
  return interval;
}

IndexMap IndexMap::after(const IndexMap& inner) const {
  IndexMap result(axes_, inner.variables_);
  for (int axis = 0; axis < axes_; ++axis) {
    result.constant(axis) = constant(axis);
    for (int through = 0; through < variables_; ++through) {
      const std::int64_t factor = coefficient(axis, through);
      for (int term = 0; factor != 0 && term <= inner.variables_; ++term) {
        result.terms_[result.position(axis) + term] += factor * inner.terms_[inner.position(through) + term];
      }
    }
  }
  return result;
}

IndexMap IndexMap::flattened(const Shape& shape) const {
  IndexMap result(1, variables_);
  for (int axis = 0; axis < axes_; ++axis) {
    for (int term = 0; term <= variables_; ++term) {
      result.terms_[term] = (result.terms_[term] * shape[axis]) + terms_[position(axis) + term];
    }
  }
  return result;
}

bool IndexMap::unflatten(const Shape& shape, const Shape& extents, IndexMap& result) const {
  const auto rank = static_cast<int>(shape.size());
  if (!range(0, extents).within(0, element_count(shape))) return false;
  result = IndexMap(rank, variables_);
  Key rest = terms_;
  for (int variable = 0; variable < variables_; ++variable) {
    if (extents[variable] == 1) rest[1 + variable] = 0;
  }
  std::int64_t stride = element_count(shape);
  for (int axis = 0; axis < rank; ++axis) {
    stride /= shape[axis];
    for (int term = 0; term <= variables_; ++term) {
      result.terms_[result.position(axis) + term] = rest[term] / stride;
      rest[term] %= stride;
    }
    // Digits that all stay in range are the only ones that give this position.
    if (!result.range(axis, extents).within(0, shape[axis])) return false;
  }
  return true;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

bool is_contiguous(const IndexMap& view, const Shape& shape, const Shape& input_shape) {
  const IndexMap position = view.flattened(input_shape);
  const Shape strides = dense_strides(shape);
  for (int axis = 0; axis < view.variables(); ++axis) {
    if (shape[axis] != 1 && position.coefficient(0, axis) != strides[axis]) return false;
  }
  return true;
}

}  // namespace jacana::ir
