#pragma once

#include <span>

#include "jacana/shape.hpp"
#include "jit/base/hash.hpp"

namespace jacana::ir {

/// The least and the greatest value of an index expression.
struct Interval {
  std::int64_t low = 0;
  std::int64_t high = 0;

  bool within(std::int64_t begin, std::int64_t end) const { return low >= begin && high < end; }
  bool meets(std::int64_t begin, std::int64_t end) const { return high >= begin && low < end && begin < end; }
};

/// An index into a tensor: for each axis, a constant plus multiples of some variables. The variables are the
/// axes of a view, or the loops of a kernel. There is no division, so maps compose and compare exactly.
class IndexMap {
 public:
  IndexMap() = default;
  /// All zeros.
  IndexMap(int axes, int variables)
      : axes_(axes), variables_(variables), terms_(static_cast<std::size_t>(axes) * (variables + 1)) {}

  static IndexMap identity(int axes);
  /// Reads `from` as NumPy broadcasts it to a shape of `rank` axes.
  static IndexMap broadcast(const Shape& from, int rank);

  int axes() const { return axes_; }
  int variables() const { return variables_; }
  const Key& terms() const { return terms_; }

  std::int64_t& constant(int axis) { return terms_[position(axis)]; }
  std::int64_t constant(int axis) const { return terms_[position(axis)]; }
  std::int64_t& coefficient(int axis, int variable) { return terms_[position(axis) + 1 + variable]; }
  std::int64_t coefficient(int axis, int variable) const { return terms_[position(axis) + 1 + variable]; }

  bool is_constant(int axis) const;
  bool uses(int variable) const;
  void set_constant(int axis, std::int64_t value);
  /// Over all values of the variables, each below its extent.
  Interval range(int axis, const Shape& extents) const;

  /// This map with `inner` put in for its variables.
  IndexMap after(const IndexMap& inner) const;
  /// The row-major position in a tensor of this shape, as a map with one axis.
  IndexMap flattened(const Shape& shape) const;
  /// The inverse of `flattened`, if it needs no division for variables below `extents`.
  bool unflatten(const Shape& shape, const Shape& extents, IndexMap& result) const;

  bool operator==(const IndexMap&) const = default;

 private:
  std::size_t position(int axis) const { return static_cast<std::size_t>(axis) * (variables_ + 1); }

  int axes_ = 0;
  int variables_ = 0;
  Key terms_;
};

/// In elements, for a dense row-major tensor.
Shape dense_strides(const Shape& shape);

/// Whether a view of shape `shape` reads consecutive elements of its input, in order.
bool is_contiguous(const IndexMap& view, const Shape& shape, const Shape& input_shape);

}  // namespace jacana::ir
