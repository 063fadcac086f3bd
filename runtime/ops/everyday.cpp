#include "jacana/everyday.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "jacana/creation.hpp"
#include "jacana/dtype_info.hpp"
#include "jacana/indexing.hpp"
#include "jacana/linalg.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/products.hpp"
#include "jacana/reduction.hpp"
#include "jacana/sorting.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/context.hpp"
#include "runtime/core/lists.hpp"
#include "runtime/ops/linalg/diagonal.hpp"
#include "runtime/primitives/gather.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/rule_parts.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace ops;

Shape with_leading_ones(const Shape& shape, int rank) {
  return trace::joined(Shape(rank - shape.size(), 1), shape);
}

struct BlockDepth {
  int lists = 0;
  int rank = 0;
};

BlockDepth depth_of_blocks(const Blocks& blocks) {
  if (const auto* tensor = std::get_if<Tensor>(&blocks.content())) return {0, tensor->ndim()};
  const auto& parts = std::get<std::vector<Blocks>>(blocks.content());
  if (parts.empty()) throw ValueError("block: a list is empty. Give each at least one block.");
  std::optional<BlockDepth> found;
  for (const Blocks& part : parts) {
    const BlockDepth own = depth_of_blocks(part);
    if (found && own.lists != found->lists) {
      throw ValueError(
          fmt::format("block: one list holds lists of depths {} and {}. Nest all blocks equally.",
                      found->lists, own.lists));
    }
    found = {own.lists, std::max(own.rank, found ? found->rank : 0)};
  }
  return {found->lists + 1, found->rank};
}

void collect_blocks(const Blocks& blocks, Tensors& leaves) {
  if (const auto* tensor = std::get_if<Tensor>(&blocks.content())) return leaves.push_back(*tensor);
  for (const Blocks& part : std::get<std::vector<Blocks>>(blocks.content())) collect_blocks(part, leaves);
}

Tensor joined_blocks(const Blocks& blocks, int axis, int rank, DType dtype) {
  if (const auto* tensor = std::get_if<Tensor>(&blocks.content()))
    return reshaped(astype(*tensor, dtype), with_leading_ones(tensor->shape(), rank));
  Tensors pieces;
  for (const Blocks& part : std::get<std::vector<Blocks>>(blocks.content())) {
    pieces.push_back(joined_blocks(part, axis + 1, rank, dtype));
    Shape expected = pieces[0].shape();
    expected[axis] = pieces.back().shape()[axis];
    if (pieces.back().shape() == expected) continue;
    throw ShapeError(
        fmt::format("block: the shapes {} and {} are joined along axis {}, so they must agree on "
                    "the other axes.",
                    to_string(pieces[0].shape()), to_string(pieces.back().shape()), axis));
  }
  return concat(pieces, {axis});
}

/// `x` and `xp` are real, and of the precision of `fp`.
Tensor interpolated(const Tensor& x, const Tensor& xp, const Tensor& fp, const Tensor& left,
                    const Tensor& right) {
  const std::int64_t last = xp.size() - 1;
  const auto at = [&](const Tensor& table, const Tensor& positions) {
    return reshaped(gathered(table, ravel(positions), 0), x.shape());
  };
  const Tensor after = minimum(maximum(searchsorted(xp, x, {.side = "right"}), 1), last);
  const Tensor before = maximum(after - 1, 0);
  const Tensor x0 = at(xp, before);
  const Tensor x1 = at(xp, after);
  const Tensor f0 = at(fp, before);
  const Tensor f1 = at(fp, after);
  // From the nearer end, which keeps the value at each point exact.
  const Tensor nearer_start = x - x0 <= x1 - x;
  const Tensor offset = x - where(nearer_start, x0, x1);
  const Tensor end = where(nearer_start, f0, f1);
  const Tensor line = end + (offset * ((f1 - f0) / (x1 - x0)));
  // Beside an infinite value, the line is infinite up to the finite one.
  const Tensor beside_infinity = where(equals(offset, 0), end, f0 + f1);
  const Tensor inside = where(x1 == x0, f1, where(isinf(f0) | isinf(f1), beside_infinity, line));
  return where(isnan(x), x, where(x < xp[0], left, where(x > xp[last], right, inside)));
}

}  // namespace

Tensor swapaxes(const Tensor& x, int axis1, int axis2) {
  std::vector<int> order(x.ndim());
  std::iota(order.begin(), order.end(), 0);
  const int first = checked_axis("swapaxes", axis1, x.ndim());
  const int second = checked_axis("swapaxes", axis2, x.ndim());
  std::swap(order[first], order[second]);
  return permuted(x, std::move(order));
}

Tensor ravel(const Tensor& x) { return reshaped(x, {x.size()}); }

Tensors split_at(const Tensor& x, const std::vector<std::int64_t>& positions, const AxisOption& options) {
  const int axis = checked_axis("split", options.axis, x.ndim());
  const std::int64_t extent = x.shape()[axis];
  Tensors pieces;
  std::int64_t start = 0;
  for (const std::int64_t position : trace::joined(positions, Shape{extent})) {
    const auto stop = std::clamp<std::int64_t>(position < 0 ? position + extent : position, 0, extent);
    pieces.push_back(slice(x, axis, start, std::max<std::int64_t>(stop - start, 0)));
    start = stop;
  }
  return pieces;
}

Tensors split(const Tensor& x, std::int64_t sections, const AxisOption& options) {
  const std::int64_t extent = x.shape()[checked_axis("split", options.axis, x.ndim())];
  if (sections < 1 || extent % sections != 0) {
    throw ShapeError(
        fmt::format("split: an axis of {} does not divide into {} equal parts. List the "
                    "positions to split at instead.",
                    extent, sections));
  }
  constexpr std::int64_t most_sections = 1 << 24;
  if (sections > most_sections) {
    throw ShapeError(
        fmt::format("split: {} pieces are more than the limit of {}. Reshape the tensor instead.", sections,
                    most_sections));
  }
  std::vector<std::int64_t> positions(sections - 1);
  for (std::int64_t i = 1; i < sections; ++i) positions[i - 1] = i * (extent / sections);
  return split_at(x, positions, options);
}

Tensor block(const Blocks& blocks) {
  const trace::Within within("block");
  const BlockDepth depth = depth_of_blocks(blocks);
  const int rank = std::max(depth.lists, depth.rank);
  Tensors leaves;
  collect_blocks(blocks, leaves);
  return joined_blocks(blocks, rank - depth.lists, rank, result_type(leaves));
}

Tensor diag(const Tensor& x, std::int64_t k) {
  if (x.ndim() == 2) return linalg::diagonal(x, {k});
  if (x.ndim() != 1) {
    throw ShapeError(
        fmt::format("diag: the shape {} is neither a vector's nor a matrix's. For a stack of "
                    "matrices, use linalg.diagonal.",
                    to_string(x.shape())));
  }
  constexpr std::int64_t farthest = std::int64_t{1} << 32;
  if (k < -farthest || k > farthest)
    throw ShapeError(fmt::format("diag: a matrix with a diagonal {} would be too large to address.", k));
  const std::int64_t side = x.size() + std::abs(k);
  check_type("diag", {x.dtype(), {side, side}});
  const Tensor rows = embedded(diagonal_matrix(asarray(x)), 0, std::max<std::int64_t>(-k, 0), side);
  return embedded(rows, 1, std::max<std::int64_t>(k, 0), side);
}

Tensor dot(const Tensor& a, const Tensor& b) {
  const trace::Within within("dot");
  promote("dot", Domain::numeric, {a, b});
  if (a.ndim() == 0 || b.ndim() == 0) return a * b;
  const int axis = std::max(b.ndim() - 2, 0);
  if (a.shape().back() != b.shape()[axis]) {
    throw ShapeError(fmt::format("dot: the last axis of {} must be as long as axis {} of {}.",
                                 to_string(a.shape()), axis, to_string(b.shape())));
  }
  return b.ndim() <= 2 ? matmul(a, b) : tensordot(a, b, {a.ndim() - 1}, {axis});
}

Tensor outer(const Tensor& a, const Tensor& b) {
  const Tensors both = promote("outer", Domain::any, {a, b});
  const Tensor column = reshaped(both[0], {a.size(), 1});
  return column.dtype() == bool_ ? column & ravel(both[1]) : column * ravel(both[1]);
}

Tensor kron(const Tensor& a, const Tensor& b) {
  const Tensors both = promote("kron", Domain::any, {a, b});
  const int rank = std::max(a.ndim(), b.ndim());
  const Shape blocks = with_leading_ones(a.shape(), rank);
  const Shape within = with_leading_ones(b.shape(), rank);
  Shape left;
  Shape right;
  for (int axis = 0; axis < rank; ++axis) {
    left.insert(left.end(), {blocks[axis], 1});
    right.insert(right.end(), {1, within[axis]});
  }
  const Tensor x = reshape(both[0], left);
  const Tensor y = reshape(both[1], right);
  const Tensor products = x.dtype() == bool_ ? x & y : x * y;
  Shape shape(rank);
  for (int axis = 0; axis < rank; ++axis) shape[axis] = blocks[axis] * within[axis];
  return reshaped(products, std::move(shape));
}

Tensor interp(const Tensor& x, const Tensor& xp, const Tensor& fp, const InterpOptions& options) {
  const trace::Within within("interp");
  if (xp.ndim() != 1 || xp.shape() != fp.shape() || xp.size() == 0) {
    throw ShapeError(
        fmt::format("interp: xp and fp must be vectors of one length, at least 1, not {} and {}.",
                    to_string(xp.shape()), to_string(fp.shape())));
  }
  promote("interp", Domain::floating, {x, xp});
  const DType result = promote("interp", Domain::inexact, {x, xp, fp})[0].dtype();
  const DType working = working_dtype(result);
  Tensor at = astype(x, real_dtype(working));
  Tensor points = astype(going_with(xp, fp), real_dtype(working));
  Tensor values = astype(fp, working);
  if (!options.period) {
    const auto beyond = [&](const std::optional<Tensor>& given, std::int64_t end) {
      if (given) check_broadcasts("interp", given->shape(), x.shape());
      return given ? astype(*given, working) : values[end];
    };
    return cast(interpolated(at, points, values, beyond(options.left, 0), beyond(options.right, -1)), result);
  }
  const double period = std::abs(*options.period);
  if (!(period > 0) || std::isinf(period))
    throw ValueError(fmt::format("interp: period is {}, but must be finite and not zero.", *options.period));
  at = remainder(at, period);
  points = remainder(points, period);
  const Tensor order = argsort(points);
  points = gathered(points, order, 0);
  values = gathered(values, order, 0);
  const auto wrapped = [](const Tensor& line, double shift) {
    return concat({slice(line, 0, line.size() - 1, 1) - shift, line, slice(line, 0, 0, 1) + shift});
  };
  return cast(interpolated(at, wrapped(points, period), wrapped(values, 0), values[0], values[-1]), result);
}

Tensor isclose(const Tensor& a, const Tensor& b, const CloseOptions& options) {
  const trace::Within within("isclose");
  const Tensors both = promote("isclose", Domain::inexact, {a, b});
  const DType working = working_dtype(both[0].dtype());
  const Tensor x = cast(both[0], working);
  const Tensor y = cast(both[1], working);
  const Tensor close = ((abs(x - y) <= options.atol + (options.rtol * abs(y))) & isfinite(y)) | (x == y);
  return options.equal_nan ? close | (isnan(x) & isnan(y)) : close;
}

Tensor allclose(const Tensor& a, const Tensor& b, const CloseOptions& options) {
  return all(isclose(a, b, options));
}

Tensor one_hot(const Tensor& indices, std::int64_t num_classes, const OneHotOptions& options) {
  if (num_classes < 0)
    throw ValueError(fmt::format("one_hot: num_classes is {}, but cannot be negative.", num_classes));
  const int rank = indices.ndim() + 1;
  const int axis = checked_axis("one_hot", options.axis, rank);
  const Tensor positions = checked_positions("one_hot", indices, num_classes, FromEnd::refused);
  const Tensor hot = cast(expand_dims(positions, {axis}) == iota_along(axis, rank, num_classes),
                          options.dtype.value_or(float64));
  return options.dtype ? hot : alias(hot, true);
}

}  // namespace jacana
