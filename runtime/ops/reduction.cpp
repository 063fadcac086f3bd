#include "jacana/reduction.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "runtime/core/context.hpp"
#include "runtime/ops/reduced_axes.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/views.hpp"
#include "runtime/primitives/weak.hpp"

namespace jacana {
namespace {

using namespace ops;
using ir::Reducer;

/// `x` in the dtype that a sum or a product of it has.
Tensor summand(std::string_view operation, const Tensor& x, std::optional<DType> dtype) {
  if (dtype == bool_)
    throw TypeError(fmt::format("{}: the dtype cannot be bool. Use any() or all().", operation));
  if (dtype) return astype(x, *dtype);
  if (is_inexact(x.dtype())) return asarray(x);
  return astype(x, is_unsigned_integer(x.dtype()) ? uint64 : int64);
}

Tensor total(std::string_view operation, Reducer reducer, const Tensor& x, const SumOptions& options) {
  const trace::Within within(operation);
  const ReducedAxes axes(operation, x, options.axis, options.keepdims);
  return weak_if(is_weak_array(x) && !options.dtype,
                 axes.finish(reduced(summand(operation, x, options.dtype), reducer, axes.list())));
}

Tensor extreme(std::string_view operation, Reducer reducer, const Tensor& x, const ReduceOptions& options) {
  const ReducedAxes axes(operation, x, options.axis, options.keepdims);
  if (axes.count() == 0) {
    throw ShapeError(
        fmt::format("{}: the shape {} has no element to choose along the reduced axes. Check for an "
                    "empty tensor first.",
                    operation, to_string(x.shape())));
  }
  return weak_if(is_weak_array(x),
                 axes.finish(reduced(promote(operation, Domain::ordered, {x})[0], reducer, axes.list())));
}

Tensor position_of_extreme(std::string_view operation, Reducer reducer, const Tensor& x,
                           const SearchOptions& options) {
  const Axes axis = options.axis ? Axes(*options.axis) : Axes();
  const ReducedAxes axes(operation, x, axis, options.keepdims);
  const Tensor values = stop_gradient(x);
  const Tensor found = (values == extreme(operation, reducer, values, {axis, true})) | isnan(values);
  const DType dtype = position_dtype(axes.count());
  const Tensor positions = options.axis ? iota_along(axes.list()[0], x.ndim(), axes.count(), dtype)
                                        : reshaped(iota(axes.count(), dtype), x.shape());
  return axes.finish(cast(reduced(where(found, positions, axes.count()), Reducer::min, axes.list()), int64));
}

Tensor running(std::string_view operation, Reducer reducer, const Tensor& x,
               const CumulativeOptions& options) {
  const trace::Within within(operation);
  if (!options.axis && x.ndim() > 1) {
    throw ShapeError(fmt::format("{}: the shape {} has several axes. Name one with `axis`.", operation,
                                 to_string(x.shape())));
  }
  const Tensor terms = summand(operation, x.ndim() == 0 ? reshaped(x, {1}) : x, options.dtype);
  const int axis = checked_axis(operation, options.axis.value_or(0), terms.ndim());
  Tensor result = accumulated(terms, reducer, axis);
  if (!options.include_initial) return result;
  Shape shape = terms.shape();
  shape[axis] = 1;
  return concatenated({broadcast(literal_like(reducer == Reducer::sum ? 0 : 1, terms), shape), result}, axis);
}

/// In the working dtype.
Tensor variance(std::string_view operation, const Tensor& x, const VarianceOptions& options) {
  const ReducedAxes axes(operation, x, options.axis, options.keepdims);
  const Tensor values = cast(x, working_dtype(x.dtype()));
  const Tensor deviation = values - mean(values, {options.axis, true});
  Tensor squares = square(real(deviation));
  if (is_complex(x.dtype())) squares = squares + square(imag(deviation));
  const double freedom = static_cast<double>(axes.count()) - options.correction;
  return axes.finish(reduced(squares, Reducer::sum, axes.list()) / (freedom > 0 ? freedom : std::nan("")));
}

Tensor truth(std::string_view operation, Reducer reducer, const Tensor& x, const ReduceOptions& options) {
  const ReducedAxes axes(operation, x, options.axis, options.keepdims);
  return axes.finish(reduced(astype(x, bool_), reducer, axes.list()));
}

}  // namespace

Tensor sum(const Tensor& x, const SumOptions& options) { return total("sum", Reducer::sum, x, options); }
Tensor prod(const Tensor& x, const SumOptions& options) {
  return total("prod", Reducer::product, x, options);
}

Tensor cumulative_sum(const Tensor& x, const CumulativeOptions& options) {
  return running("cumulative_sum", Reducer::sum, x, options);
}

Tensor cumulative_prod(const Tensor& x, const CumulativeOptions& options) {
  return running("cumulative_prod", Reducer::product, x, options);
}

Tensor diff(const Tensor& x, const DiffOptions& options) {
  const trace::Within within("diff");
  const int axis = checked_axis("diff", options.axis, x.ndim());
  if (options.n < 0) throw ValueError(fmt::format("diff: n is {}, but cannot be negative.", options.n));
  Shape edge = x.shape();
  edge[axis] = 1;
  Tensors pieces;
  for (const std::optional<Tensor>& piece : {options.prepend, std::optional(x), options.append}) {
    if (piece) pieces.push_back(*piece);
  }
  pieces = promote("diff", Domain::numeric, std::move(pieces));
  for (Tensor& piece : pieces) piece = piece.ndim() == 0 ? broadcast(piece, edge) : piece;
  Tensor result = concat(pieces, {axis});
  const std::int64_t left = std::max<std::int64_t>(result.shape()[axis] - options.n, 0);
  if (left == 0 || result.size() == 0) return slice(result, axis, 0, left);
  for (std::int64_t pass = 0; pass < options.n; ++pass) {
    const std::int64_t count = result.shape()[axis] - 1;
    result = slice(result, axis, 1, count) - slice(result, axis, 0, count);
  }
  return result;
}

Tensor mean(const Tensor& x, const ReduceOptions& options) {
  const trace::Within within("mean");
  const ReducedAxes axes("mean", x, options.axis, options.keepdims);
  const Tensor values = asarray(promote("mean", Domain::inexact, {x})[0]);
  const Tensor total = reduced(cast(values, working_dtype(values.dtype())), Reducer::sum, axes.list());
  return weak_if(is_weak_array(x), axes.finish(cast(total / axes.count(), values.dtype())));
}

Tensor var(const Tensor& x, const VarianceOptions& options) {
  const trace::Within within("var");
  const Tensor values = promote("var", Domain::inexact, {x})[0];
  return cast(variance("var", values, options), real_dtype(values.dtype()));
}

Tensor stddev(const Tensor& x, const VarianceOptions& options) {
  const trace::Within within("std");
  const Tensor values = promote("std", Domain::inexact, {x})[0];
  return cast(sqrt(variance("std", values, options)), real_dtype(values.dtype()));
}

Tensor max(const Tensor& x, const ReduceOptions& options) { return extreme("max", Reducer::max, x, options); }
Tensor min(const Tensor& x, const ReduceOptions& options) { return extreme("min", Reducer::min, x, options); }

Tensor argmax(const Tensor& x, const SearchOptions& options) {
  return position_of_extreme("argmax", Reducer::max, x, options);
}

Tensor argmin(const Tensor& x, const SearchOptions& options) {
  return position_of_extreme("argmin", Reducer::min, x, options);
}

Tensor all(const Tensor& x, const ReduceOptions& options) { return truth("all", Reducer::min, x, options); }
Tensor any(const Tensor& x, const ReduceOptions& options) { return truth("any", Reducer::max, x, options); }

Tensor count_nonzero(const Tensor& x, const ReduceOptions& options) {
  return total("count_nonzero", Reducer::sum, astype(x, bool_),
               {.axis = options.axis, .keepdims = options.keepdims});
}

}  // namespace jacana
