#include "runtime/core/checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "jacana/creation.hpp"
#include "jacana/manipulation.hpp"
#include "jit/base/memory.hpp"

namespace jacana {
namespace {

/// Does not overflow. An empty axis counts as one element, so that no product of some extents is larger.
bool has_more_bytes(const Shape& shape, DType dtype, std::int64_t most) {
  std::int64_t bytes = itemsize(dtype);
  for (const std::int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) return true;
  }
  return bytes > most;
}

}  // namespace

int checked_axis(std::string_view operation, int axis, int rank) {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  if (rank == 0)
    throw ShapeError(fmt::format("{}: a scalar has no axis {}. Give it one first.", operation, axis));
  throw ShapeError(fmt::format("{0}: axis {1} is out of range for {2} axes. Use -{2} <= axis < {2}.",
                               operation, axis, rank));
}

std::vector<int> checked_axes(std::string_view operation, const Axes& axes, int rank) {
  std::vector<int> result;
  const auto& listed = axes.listed();
  if (!listed) {
    result.resize(rank);
    std::iota(result.begin(), result.end(), 0);
    return result;
  }
  for (const int given : *listed) {
    const int axis = checked_axis(operation, given, rank);
    if (std::ranges::count(result, axis) > 0) {
      throw ShapeError(fmt::format("{}: axis {} is listed twice. List each axis once.", operation, axis));
    }
    result.push_back(axis);
  }
  return result;
}

void check_type(std::string_view operation, const TensorType& type) {
  if (type.rank() > max_rank) {
    throw ShapeError(
        fmt::format("{}: the result would have {} axes, and the limit is {}. Merge some with reshape.",
                    operation, type.rank(), max_rank));
  }
  if (std::ranges::any_of(type.shape, [](std::int64_t extent) { return extent < 0; }))
    throw ShapeError(
        fmt::format("{}: the shape {} has a negative extent.", operation, to_string(type.shape)));
  if (has_more_bytes(type.shape, type.dtype, base::largest_tensor_bytes)) {
    throw MemoryError(fmt::format("{}: a {} tensor is past the limit of 2^56 bytes. Use a smaller shape.",
                                  operation, to_string(type)));
  }
}

void check_countable(std::string_view operation, const Shape& shape, DType dtype) {
  if (!has_more_bytes(shape, dtype, std::numeric_limits<std::int64_t>::max())) return;
  throw MemoryError(
      fmt::format("{}: an operand would be broadcast to {}, past 2^63 bytes. Use a smaller batch.", operation,
                  to_string(shape)));
}

void check_nesting(std::string_view transform, std::size_t depth) {
  constexpr std::size_t deepest = 200;
  if (depth < deepest) return;
  throw ValueError(fmt::format("{}: transforms are nested more than {} deep. Does the function call itself?",
                               transform, deepest));
}

void check_not_traced(std::string_view operation, const Tensor& x) {
  if (!x.is_traced()) return;
  throw TypeError(
      fmt::format("{}: the result's shape depends on values, which are not known inside jit, vmap or "
                  "scan. Call it outside, or use where() to keep the shape.",
                  operation));
}

void check_rank_at_least(std::string_view operation, const Tensor& x, int rank) {
  if (x.ndim() >= rank) return;
  throw ShapeError(fmt::format("{}: the shape {} has too few axes: it needs at least {}.", operation,
                               to_string(x.shape()), rank));
}

void check_differentiable(std::string_view operation, std::string_view role, DType dtype) {
  if (is_inexact(dtype)) return;
  throw TypeError(fmt::format("{}: {} is {}, which has no derivative. Cast it to a float dtype with astype.",
                              operation, role, to_string(dtype)));
}

Shape common_shape(std::string_view operation, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto extent = result.end() - std::ssize(shorter);
  for (const std::int64_t other : shorter) {
    if (*extent == 1) *extent = other;
    if (other != 1 && other != *extent) {
      throw ShapeError(
          fmt::format("{}: the shapes {} and {} do not broadcast. Counted from the last axis, "
                      "their extents must be equal or 1.",
                      operation, to_string(a), to_string(b)));
    }
    ++extent;
  }
  return result;
}

void check_broadcasts(std::string_view operation, const Shape& from, const Shape& to) {
  const auto fits = [](std::int64_t given, std::int64_t wanted) { return given == wanted || given == 1; };
  if (from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(), fits)) return;
  throw ShapeError(
      fmt::format("{}: the shape {} does not broadcast to {}. Counted from the last axis, each "
                  "extent must be the target's or 1.",
                  operation, to_string(from), to_string(to)));
}

Tensor promoted_to(std::string_view operation, const Tensor& value, DType dtype) {
  if (value.dtype() != dtype && result_type(Tensors{zeros({}, {.dtype = dtype}), value}) != dtype) {
    throw TypeError(fmt::format("{}: a {} value does not fit in {} without loss. Cast it with astype first.",
                                operation, to_string(value.dtype()), to_string(dtype)));
  }
  return asarray(value, {.dtype = dtype});
}

Tensor conforming(std::string_view operation, std::string_view role, const Tensor& value,
                  const TensorType& type) {
  if (value.is_weak() && (value.ndim() == 0 || value.shape() == type.shape))
    return broadcast_to(promoted_to(operation, value, type.dtype), type.shape);
  if (value.shape() != type.shape) {
    throw ShapeError(fmt::format("{}: {} has the shape {}, but must have {}.", operation, role,
                                 to_string(value.shape()), to_string(type.shape)));
  }
  if (value.dtype() != type.dtype) {
    throw TypeError(fmt::format("{}: {} is {}, but must be {}. Cast it with astype.", operation, role,
                                to_string(value.dtype()), to_string(type.dtype)));
  }
  return value;
}

}  // namespace jacana
