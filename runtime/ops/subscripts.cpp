// NumPy's x[...], for reading and for writing.
#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/indexing.hpp"
#include "jacana/manipulation.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/lists.hpp"
#include "runtime/ops/slice_length.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/gather.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace ops;
using namespace trace;

struct Range {
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

Range range_of(const Slice& slice, std::int64_t extent) {
  if (slice.step == 0) throw ValueError("index: a slice has the step 0. Use a positive or a negative one.");
  const std::int64_t step = std::clamp(slice.step, -extent - 1, extent + 1);
  const std::int64_t low = step > 0 ? 0 : -1;
  const std::int64_t high = low + extent;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t absent) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, low, high) : absent;
  };
  const std::int64_t start = bound(slice.start, step > 0 ? low : high);
  const std::int64_t distance = bound(slice.stop, step > 0 ? high : low) - start;
  return {start, std::max<std::int64_t>((distance + step + (step > 0 ? -1 : 1)) / step, 0), step};
}

[[noreturn]] void refuse_unknown_length() {
  throw TypeError(
      "index: an end of a slice is traced, and its length is not a constant, so the result has no fixed "
      "shape. Write it as x[i : i + 2] with one `i`, or keep the shape and mask with where().");
}

/// The checked positions of a slice with a traced end.
Tensor traced_positions(const TensorSlice& slice, std::int64_t extent) {
  const std::optional<std::int64_t> length = constant_difference(slice.start, slice.stop);
  if (!length) refuse_unknown_length();
  if (*length < 0 || slice.step <= 0) {
    throw ValueError(fmt::format(
        "index: a slice at a traced offset has the length {} and the step {}, but must run forwards. Reverse "
        "its result with [::-1].",
        *length, slice.step));
  }
  const std::int64_t count = *length == 0 ? 0 : ((*length - 1) / slice.step) + 1;
  if (count > 0 && (count - 1) * slice.step >= extent) {
    throw IndexError(
        fmt::format("index: a slice of length {} at a traced offset cannot fit an axis of {}. Shorten it.",
                    *length, extent));
  }
  // The greatest unsigned offsets must not wrap round into range.
  const Tensor start =
      cast(slice.start.dtype() == uint64 ? minimum(slice.start, std::int64_t{1} << 62) : slice.start, int64);
  // It counts from the end only if both ends do. Otherwise NumPy's would be empty.
  const Tensor first = where((start < -*length) & (start >= -extent), start + extent, start);
  return checked_positions("index", first + (iota(count) * slice.step), extent, FromEnd::refused);
}

/// The number of axes that a subscript uses up.
int axes_used(const Subscript& subscript) {
  const auto* tensor = std::get_if<Tensor>(&subscript);
  if (tensor == nullptr)
    return std::holds_alternative<Slice>(subscript) || std::holds_alternative<TensorSlice>(subscript) ? 1 : 0;
  return tensor->dtype() == bool_ ? tensor->ndim() : 1;
}

/// Subscripts, worked out for one tensor. First each axis is sliced; then the slices are reshaped, which adds
/// the new axes and drops those that a number picked; then index tensors pick from some axes of that.
class Selection {
 public:
  Selection(const Tensor& x, const std::vector<Subscript>& subscripts) : source_(x.shape()) {
    const Shape& shape = source_;
    int used = 0;
    for (const Subscript& subscript : subscripts) used += axes_used(subscript);
    const auto is_ellipsis = [](const Subscript& subscript) {
      return std::holds_alternative<Ellipsis>(subscript);
    };
    if (std::ranges::count_if(subscripts, is_ellipsis) > 1)
      throw IndexError("index: there may be only one `...`.");
    if (used > std::ssize(shape)) {
      throw IndexError(
          fmt::format("index: {} axes are indexed, but the shape is {}.", used, to_string(shape)));
    }
    bool in_run = false;
    for (const Subscript& subscript : subscripts) {
      const auto* tensor = std::get_if<Tensor>(&subscript);
      if (tensor != nullptr && !in_run && ++runs_ == 1) first_picked_ = static_cast<int>(sliced_.size());
      in_run = tensor != nullptr;
      if (tensor != nullptr) add(*tensor);
      if (const auto* slice = std::get_if<Slice>(&subscript)) add(*slice);
      if (const auto* slice = std::get_if<TensorSlice>(&subscript)) add(*slice);
      if (std::holds_alternative<NewAxis>(subscript)) sliced_.push_back(1);
      for (int axis = used; is_ellipsis(subscript) && axis < std::ssize(shape); ++axis) add(Slice{});
    }
    while (ranges_.size() < shape.size()) add(Slice{});
    for (Pick& pick : picks_) pick.positions = going_with(pick.positions, x);
    for (Pick& window : windows_) window.positions = going_with(window.positions, x);
  }

  Tensor read(Tensor x) const {
    for (int axis = 0; axis < x.ndim(); ++axis) {
      x = slice(x, axis, ranges_[axis].start, ranges_[axis].count, ranges_[axis].step);
    }
    for (const auto& [axis, positions, subscript] : windows_) {
      Shape line(x.ndim(), 1);
      line[axis] = positions.size();
      x = gathered(x, reshaped(positions, line), axis);
    }
    x = reshaped(x, sliced_);
    return picks_.empty() ? x : pick(x);
  }

  Tensor write(const Tensor& x, const Tensor& value) const {
    if (!picks_.empty() || !windows_.empty()) {
      const Tensor positions = read(reshaped(iota(x.size()), source_));
      const Shape flat = {positions.size()};
      const Tensor updates = reshaped(fitted(value, positions.shape()), flat);
      return reshaped(
          scattered(reshaped(x, {x.size()}), reshaped(positions, flat), updates, 0, Update::replace),
          source_);
    }
    return where(embed(broadcast(literal(1, bool_), sliced_)), embed(fitted(value, sliced_)), x);
  }

 private:
  struct Pick {
    int axis = 0;
    Tensor positions;
    /// As it was given, if it was integers.
    Tensor subscript;
  };

  std::int64_t next_extent() const { return source_[ranges_.size()]; }

  void add(const Slice& slice) {
    ranges_.push_back(range_of(slice, next_extent()));
    sliced_.push_back(ranges_.back().count);
  }

  void add(const TensorSlice& slice) {
    for (const Tensor& end : {slice.start, slice.stop}) {
      if (!end.defined()) refuse_unknown_length();
      if (end.ndim() == 0 && is_integer(end.dtype())) continue;
      throw TypeError(
          fmt::format("index: an end of a slice is {}. Use an integer scalar.", to_string(type_of(end))));
    }
    if (!slice.start.is_traced() && !slice.stop.is_traced())
      return add(Slice{slice.start.item<std::int64_t>(), slice.stop.item<std::int64_t>(), slice.step});
    windows_.push_back({static_cast<int>(ranges_.size()), traced_positions(slice, next_extent())});
    sliced_.push_back(windows_.back().positions.size());
    ranges_.push_back({0, next_extent()});
  }

  void add(const Tensor& tensor) {
    if (tensor.dtype() == bool_) {
      add_mask(tensor);
    } else if (!is_integer(tensor.dtype())) {
      throw IndexError(fmt::format("index: a subscript is {}. Use integers, slices or a boolean mask.",
                                   to_string(tensor.dtype())));
    } else if (known_scalar(tensor)) {
      add_number(tensor);
    } else {
      picks_.push_back(
          {static_cast<int>(sliced_.size()), checked_positions("index", tensor, next_extent()), tensor});
      add(Slice{});
    }
  }

  void add_number(const Tensor& number) {
    const std::int64_t extent = next_extent();
    const auto position = *static_cast<const std::int64_t*>(number.data());
    if (position < -extent || position >= extent || (number.dtype() == uint64 && position < 0)) {
      throw IndexError(
          fmt::format("index: {0} is out of range for axis {1} of the shape {2}. Use -{3} <= index < {3}.",
                      to_string(number), ranges_.size(), to_string(source_), extent));
    }
    ranges_.push_back({position < 0 ? position + extent : position, 1});
  }

  /// The axes under the mask become one.
  void add_mask(const Tensor& mask) {
    const Shape covered = part(source_, ranges_.size(), ranges_.size() + mask.ndim());
    // The Array API standard lets an extent of 0 stand for any.
    const auto fits = [](std::int64_t own, std::int64_t extent) { return own == extent || own == 0; };
    if (!std::ranges::equal(mask.shape(), covered, fits)) {
      throw IndexError(
          fmt::format("index: a mask of shape {} is laid over axes of shape {}. They must be equal.",
                      to_string(mask.shape()), to_string(covered)));
    }
    picks_.push_back({static_cast<int>(sliced_.size()), true_positions("index", mask)});
    for (const std::int64_t extent : covered) ranges_.push_back({0, extent});
    sliced_.push_back(element_count(covered));
  }

  /// Whether each row picks from itself alone, as in `x[arange(n), labels]`. A lookup within rows shows the
  /// compiler that they do not mix, which keeps per-sample derivatives cheap.
  bool picks_within_rows(const Shape& picked) const {
    const Tensor& rows = picks_[0].subscript;
    const std::int64_t count = sliced_[picks_[0].axis];
    if (picks_.size() < 2 || !rows.defined() || rows.is_traced() || is_gpu(device_of(rows)) || count < 2 ||
        rows.size() != count || rows.ndim() != std::ssize(picked) || rows.shape()[0] != count)
      return false;
    const Tensor numbers = cast(rows, int64);
    return std::ranges::equal(std::span(static_cast<const std::int64_t*>(numbers.data()), count),
                              std::views::iota(std::int64_t{0}, count));
  }

  /// In the axes of these picks, taken as one.
  Tensor merged_positions(std::span<const Pick> picks) const {
    Tensor positions;
    for (const Pick& pick : picks) {
      const Tensor& given = pick.positions;
      const Tensor own = picks.size() == 1 ? given : where(given < 0, given + sliced_[pick.axis], given);
      positions = positions.defined() ? combined(positions, own, sliced_[pick.axis]) : own;
    }
    return positions;
  }

  Tensor pick(const Tensor& x) const {
    std::vector<int> axes;
    for (const Pick& pick : picks_) axes.push_back(pick.axis);
    Tensor positions = merged_positions(picks_);
    const std::int64_t rows = picks_within_rows(positions.shape()) ? positions.shape()[0] : 1;
    if (rows > 1) positions = broadcast(merged_positions(std::span(picks_).subspan(1)), positions.shape());
    // As in NumPy, the picked axes go first unless their subscripts are neighbours.
    const int place = runs_ == 1 ? first_picked_ : 0;
    std::vector<int> others = checked_axes("index", {}, x.ndim());
    std::erase_if(others, [&](int axis) { return std::ranges::count(axes, axis) > 0; });
    const Tensor moved = permuted(x, joined(head(others, place), axes, tail(others, place)));
    const Shape before = head(moved.shape(), place);
    const Shape after = tail(moved.shape(), place + axes.size());
    const auto by_rows = [&](std::int64_t count) {
      return rows > 1 ? Shape{rows, count / rows} : Shape{count};
    };
    const Shape merged = by_rows(element_count(part(moved.shape(), place, place + axes.size())));
    const Shape line = joined(Shape(before.size(), 1), by_rows(positions.size()), Shape(after.size(), 1));
    return reshaped(gathered(reshaped(moved, joined(before, merged, after)), reshaped(positions, line),
                             rows > 1 ? place + 1 : place),
                    joined(before, positions.shape(), after));
  }

  static Tensor combined(const Tensor& major, const Tensor& minor, std::int64_t extent) {
    try {
      return (major * extent) + minor;
    } catch (const ShapeError&) {
      throw IndexError(fmt::format("index: index tensors of shapes {} and {} do not broadcast together.",
                                   to_string(major.shape()), to_string(minor.shape())));
    }
  }

  static Tensor fitted(const Tensor& value, const Shape& shape) {
    Shape own = value.shape();
    while (own.size() > shape.size() && own[0] == 1) own.erase(own.begin());
    check_broadcasts("assignment to an index", own, shape);
    return broadcast(reshaped(value, own), shape);
  }

  Tensor embed(const Tensor& selected) const {
    Shape counts;
    for (const Range& range : ranges_) counts.push_back(range.count);
    Tensor x = reshaped(selected, counts);
    for (int axis = 0; axis < x.ndim(); ++axis) {
      x = embedded(x, axis, ranges_[axis].start, source_[axis], ranges_[axis].step);
    }
    return x;
  }

  Shape source_;
  std::vector<Range> ranges_;
  Shape sliced_;
  /// Along axes of `sliced_`.
  std::vector<Pick> picks_;
  /// Slices at traced offsets, along axes of `source_`.
  std::vector<Pick> windows_;
  /// Runs of neighbouring subscripts that are numbers or tensors.
  int runs_ = 0;
  int first_picked_ = 0;
};

/// One mask over the first axes and a value that is the same for all it selects need no positions.
bool is_masked_fill(const Tensor& x, const std::vector<Subscript>& subscripts, const Tensor& value) {
  const Tensor* mask = subscripts.size() == 1 ? std::get_if<Tensor>(subscripts.data()) : nullptr;
  return mask != nullptr && mask->dtype() == bool_ && value.ndim() == 0 && mask->ndim() <= x.ndim() &&
         mask->shape() == head(x.shape(), mask->ndim());
}

}  // namespace

Tensor index(const Tensor& x, const std::vector<Subscript>& subscripts) {
  return Selection(x, subscripts).read(x);
}

Tensor updated(const Tensor& x, const std::vector<Subscript>& subscripts, const Tensor& value) {
  const Tensor cast_value = going_with(promoted_to("assignment to an index", value, x.dtype()), x);
  if (is_masked_fill(x, subscripts, value)) {
    const Tensor mask = going_with(std::get<Tensor>(subscripts[0]), x);
    return where(reshaped(mask, joined(mask.shape(), Shape(x.ndim() - mask.ndim(), 1))), cast_value, x);
  }
  return Selection(x, subscripts).write(x, cast_value);
}

}  // namespace jacana
