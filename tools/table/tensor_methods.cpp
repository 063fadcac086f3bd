#include "tools/table/tensor_methods.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/everyday.hpp"
#include "jacana/indexing.hpp"
#include "jacana/linalg.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/reduction.hpp"
#include "jacana/sorting.hpp"

namespace jacana::tools {
namespace methods {
namespace {

/// NumPy takes both f(2, 3) and f((2, 3)).
template <class T>
std::vector<T> spread_or_listed(const Values& given, std::string_view method, std::string_view name) {
  const std::optional<Tensor> vector = given.size() == 1 ? given[0].to_tensor() : std::nullopt;
  if (vector && vector->ndim() == 1 && is_integer(vector->dtype())) return vector->to_vector<T>();
  return read_as<std::vector<T>>(given.size() == 1 ? given[0] : tuple_of(given), method, name);
}

Tensor in_order(std::string_view method, const Tensor& x, Shape shape, std::string_view order) {
  // A tensor is always row-major, so the orders that follow the memory are that too.
  if (order == "C" || order == "A" || order == "K") return reshape(x, shape);
  if (order != "F") throw ValueError(fmt::format("{}: order must be 'C' or 'F', not '{}'.", method, order));
  std::ranges::reverse(shape);
  return transpose(reshape(transpose(x), shape));
}

Tensor reshape_to(const Tensor& x, const Values& shape, std::string_view order) {
  if (shape.empty()) throw TypeError("reshape: the shape is missing. Call it as x.reshape(2, 3).");
  return in_order("reshape", x, spread_or_listed<std::int64_t>(shape, "reshape", "shape"), order);
}

Tensor flatten(const Tensor& x, std::string_view order) { return in_order("flatten", x, {x.size()}, order); }

Tensor reorder(const Tensor& x, const Values& axes) {
  if (axes.empty() || (axes.size() == 1 && axes[0].is_none())) return transpose(x);
  const std::vector<int> order = spread_or_listed<int>(axes, "transpose", "axes");
  if (std::ssize(order) == x.ndim()) return permute_dims(x, order);
  throw ShapeError(
      fmt::format("transpose: {} axes are listed, but the shape {} has {}. List them all, or use "
                  "swapaxes to exchange two.",
                  order.size(), to_string(x.shape()), x.ndim()));
}

Tensor in_dtype(const Tensor& x, std::optional<DType> dtype) { return dtype ? astype(x, *dtype) : x; }

Tensor average(const Tensor& x, const Axes& axis, std::optional<DType> dtype, bool keepdims) {
  return in_dtype(mean(in_dtype(x, dtype), {axis, keepdims}), dtype);
}

template <Tensor (*spread)(const Tensor&, const VarianceOptions&)>
Tensor dispersion(const Tensor& x, const Axes& axis, std::optional<DType> dtype, double ddof, bool keepdims) {
  return spread(in_dtype(x, dtype), {axis, ddof, keepdims});
}

template <Tensor (*accumulate)(const Tensor&, const CumulativeOptions&)>
Tensor running(const Tensor& x, std::optional<int> axis, std::optional<DType> dtype) {
  return accumulate(axis ? x : ravel(x), {axis, dtype});
}

Tensor round_to(const Tensor& x, int decimals) {
  if (decimals == 0 || (decimals > 0 && !is_inexact(x.dtype()))) return round(x);
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  const Tensor wide = astype(x, result_type(x.dtype(), is_inexact(x.dtype()) ? float32 : float64));
  if (decimals < 0) return astype(round(wide / scale) * scale, x.dtype());
  // A number that overflows when it is scaled has no such digit to round.
  return astype(where(isfinite(wide * scale), round(wide * scale) / scale, wide), x.dtype());
}

Tensor diagonal_of(const Tensor& x, std::int64_t offset, int axis1, int axis2) {
  return linalg::diagonal(moveaxis(x, {axis1, axis2}, {-2, -1}), {offset});
}

Tensor trace_of(const Tensor& x, std::int64_t offset, int axis1, int axis2, std::optional<DType> dtype) {
  return sum(diagonal_of(x, offset, axis1, axis2), {-1, dtype});
}

Tensor take_from(const Tensor& x, const Tensor& indices, std::optional<int> axis) {
  return take(axis ? x : ravel(x), indices, {axis});
}

Tensor sorting_order(const Tensor& x, std::optional<int> axis) {
  return argsort(axis ? x : ravel(x), {axis.value_or(0)});
}

Tensor insertion_points(const Tensor& x, const Tensor& values, const SearchSortedOptions& options) {
  return searchsorted(x, values, options);
}

}  // namespace
}  // namespace methods

Entries tensor_methods() {
  using namespace methods;
  return {
      {"reshape(self, *shape, order='C')", reshape_to,
       "The same elements in a new shape. One extent may be -1."},
      {"ravel(self, order='C')", flatten, "The elements as a vector."},
      {"flatten(self, order='C')", flatten, "The elements as a vector."},
      {"transpose(self, *axes)", reorder, "The axes in this order, by default reversed."},
      {"swapaxes(self, axis1, axis2)", swapaxes, "Exchanges two axes."},
      {"squeeze(self, axis=None)", squeeze, "Removes axes of extent 1, by default all."},
      {"repeat(self, repeats, axis=None)", repeat, "Repeats each slice along an axis, or each element."},
      {"take(self, indices, axis=None)", take_from, "The slices, or the elements, at these positions."},
      {"diagonal(self, offset=0, axis1=0, axis2=1)", diagonal_of, "A diagonal, as the last axis."},
      {"astype(self, dtype, *, copy=True)",
       +[](const Tensor& x, DType dtype, bool copy) { return astype(copy ? unshared(x) : x, dtype); },
       "The values in another dtype."},
      {"copy(self, order='C')", +[](const Tensor& x, std::string_view /*order*/) { return unshared(x); },
       "The present values under a new handle, in memory that no other library shares."},
      {"sum(self, axis=None, dtype=None, *, keepdims=False)", sum, "The sum over axes, by default all."},
      {"prod(self, axis=None, dtype=None, *, keepdims=False)", prod, "The product over axes."},
      {"mean(self, axis=None, dtype=None, *, keepdims=False)", average, "The mean over axes."},
      {"var(self, axis=None, dtype=None, *, ddof=0, keepdims=False)", dispersion<var>,
       "The variance over axes."},
      {"std(self, axis=None, dtype=None, *, ddof=0, keepdims=False)", dispersion<stddev>,
       "The standard deviation over axes."},
      {"max(self, axis=None, *, keepdims=False)", max, "The largest over axes."},
      {"min(self, axis=None, *, keepdims=False)", min, "The smallest over axes."},
      {"argmax(self, axis=None, *, keepdims=False)", argmax, "The first position of the largest."},
      {"argmin(self, axis=None, *, keepdims=False)", argmin, "The first position of the smallest."},
      {"all(self, axis=None, *, keepdims=False)", all, "True if no element is zero."},
      {"any(self, axis=None, *, keepdims=False)", any, "True if some element is not zero."},
      {"cumsum(self, axis=None, dtype=None)", running<cumulative_sum>,
       "The running sums, by default of all elements."},
      {"cumprod(self, axis=None, dtype=None)", running<cumulative_prod>, "The running products."},
      {"trace(self, offset=0, axis1=0, axis2=1, dtype=None)", trace_of, "The sum of a diagonal."},
      {"dot(self, b)", dot, "As the function dot."},
      {"clip(self, min=None, max=None)", clip, "The values within bounds."},
      {"round(self, decimals=0)", round_to, "Rounds to a number of decimals, and ties to the even digit."},
      {"conj(self)", conj, "The complex conjugate."},
      {"conjugate(self)", conj, "The complex conjugate."},
      {"argsort(self, axis=-1)", sorting_order, "The positions that sort it."},
      {"searchsorted(self, v, side='left', sorter=None)", insertion_points,
       "Where v would go in this sorted vector."},
      {"nonzero(self)", nonzero, "For each axis, the positions of what is not zero."},
  };
}

}  // namespace jacana::tools
