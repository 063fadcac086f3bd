#include "jacana/creation.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jit/base/memory.hpp"
#include "jit/exec/devices.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/context.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/host_cast.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace ops;

Tensor filled(std::string_view operation, const Shape& shape, double value, DType dtype,
              std::string_view device, Device otherwise = Device::cpu) {
  check_type(operation, {dtype, shape});
  return placed(broadcast(literal(value, dtype), shape), device_named(operation, device, otherwise));
}

void check_scalar(std::string_view operation, std::string_view role, const Tensor& x) {
  if (x.ndim() == 0) return;
  throw ShapeError(
      fmt::format("{}: {} must be a scalar, but has the shape {}.", operation, role, to_string(x.shape())));
}

Tensor filled_with(const Shape& shape, const Tensor& value, const CreationOptions& options,
                   Device otherwise) {
  check_scalar("full", "the value", value);
  check_type("full", {options.dtype.value_or(value.dtype()), shape});
  const Device device = device_named("full", options.device, otherwise);
  return placed(broadcast(moved(asarray(value, {.dtype = options.dtype}), device), shape), device);
}

/// A count that is too large for any tensor stays so, for `iota` to refuse.
constexpr std::int64_t too_many = std::int64_t{1} << 62;

std::int64_t whole_steps(const Tensor& start, const Tensor& stop, const Tensor& step) {
  const WideInteger stride = wide_item(step);
  const WideInteger count = (wide_item(stop) - wide_item(start) + stride + (stride > 0 ? -1 : 1)) / stride;
  return static_cast<std::int64_t>(std::clamp<WideInteger>(count, 0, too_many));
}

Tensor whole_range(const Tensor& start, const Tensor& stop, const Tensor& step, std::optional<DType> dtype) {
  Tensor values = iota(whole_steps(start, stop, step));
  if (step.item() != 1) values = values * cast(step, int64);
  if (start.item() != 0) values = values + cast(start, int64);
  const WideInteger first = wide_item(start);
  const WideInteger last = first + ((values.size() - 1) * wide_item(step));
  const bool fits = values.size() == 0 || std::max(first, last) <= std::numeric_limits<std::int64_t>::max();
  if (fits) return cast(values, dtype.value_or(int64));
  // The arithmetic has wrapped, so the bits are those of the unsigned numbers.
  if (dtype && std::min(first, last) >= 0) return cast(cast(values, uint64), *dtype);
  throw ValueError(
      fmt::format("arange: the range from {} to {} leaves int64. Give the bounds as floats, or the dtype "
                  "uint64 if neither is negative.",
                  to_string(start), to_string(stop)));
}

std::int64_t fractional_steps(double start, double stop, double step) {
  const double width = stop - start;
  const double count = std::ceil(std::isfinite(width) ? width / step : 2 * ((stop / 2 - start / 2) / step));
  if (std::isnan(count) || !std::isfinite(start) || !std::isfinite(stop)) {
    throw ValueError(
        fmt::format("arange: the range from {} to {} in steps of {} has no length. Use finite numbers.",
                    start, stop, step));
  }
  // The quotient may have underflowed.
  const double least = (step > 0 ? start < stop : start > stop) ? 1 : 0;
  return static_cast<std::int64_t>(std::clamp(count, least, static_cast<double>(too_many)));
}

/// start + i * step. The first is `start` itself, whatever the step is, and a wide range is walked in halves.
Tensor fractional_range(const Tensor& start, const Tensor& stop, const Tensor& step) {
  const Tensor positions = cast(iota(fractional_steps(start.item(), stop.item(), step.item())), float64);
  const Tensor first = cast(start, float64);
  const Tensor stride = cast(step, float64);
  const bool wide = std::isinf(stop.item() - start.item());
  return where(positions == 0, first,
               wide ? 2 * ((positions * (stride / 2)) + (first / 2)) : (positions * stride) + first);
}

/// The diagonal that each element of a matrix lies on, less `k`.
Tensor diagonal_offsets(std::int64_t rows, std::int64_t columns, std::int64_t k) {
  const DType dtype = position_dtype(rows + columns);
  const Tensor offsets = iota_along(1, 2, columns, dtype) - iota_along(0, 2, rows, dtype);
  return k == 0 ? offsets : offsets - std::clamp(k, -rows, columns);
}

Tensor triangle(std::string_view operation, const Tensor& x, std::int64_t k, bool lower) {
  check_rank_at_least(operation, x, 2);
  const Tensor offsets = diagonal_offsets(x.shape()[x.ndim() - 2], x.shape().back(), k);
  const Tensor zero = literal_like(0, offsets);
  return where(lower ? offsets <= zero : offsets >= zero, x, literal_like(0, x));
}

}  // namespace

Tensor copy_from(const void* elements, const Shape& shape, DType dtype) {
  const TensorType type{dtype, shape, Device::cpu};
  check_type("asarray", type);
  std::shared_ptr<void> copy = base::allocate(type.bytes());
  if (type.bytes() > 0) std::memcpy(copy.get(), elements, type.bytes());
  return tensor_of(std::make_shared<ir::Deferred>(type, std::move(copy)));
}

Tensor share_memory(const void* elements, const Shape& shape, DType dtype,
                    std::shared_ptr<const void> owner) {
  const TensorType type{dtype, shape, Device::cpu};
  check_type("asarray", type);
  return tensor_of(std::make_shared<ir::Deferred>(type, base::borrow(elements, std::move(owner))));
}

Tensor unshared(const Tensor& x) {
  const ir::Value& value = x.internal().value;
  if (!value || !value->ready()) return x;
  ir::Buffer own = exec::lasting(value->data(), value->type().bytes(), value->device());
  if (own == value->data()) return x;
  return standing_for(x, tensor_of(std::make_shared<ir::Deferred>(value->type(), std::move(own))));
}

Tensor asarray(const Tensor& x, const CreationOptions& options) {
  const Device device = device_named("asarray", options.device, device_of(x));
  const DType dtype = options.dtype.value_or(x.dtype());
  if (!x.is_weak()) return placed(astype(x, dtype), device);
  std::optional<Tensor> on_host = cast_on_host("asarray", x, dtype, false);
  return placed(on_host ? *on_host : astype(alias(x), dtype), device);
}

Tensor zeros(const Shape& shape, const CreationOptions& options) {
  return filled("zeros", shape, 0, options.dtype.value_or(float64), options.device);
}

Tensor ones(const Shape& shape, const CreationOptions& options) {
  return filled("ones", shape, 1, options.dtype.value_or(float64), options.device);
}

Tensor empty(const Shape& shape, const CreationOptions& options) {
  return filled("empty", shape, 0, options.dtype.value_or(float64), options.device);
}

Tensor full(const Shape& shape, const Tensor& value, const CreationOptions& options) {
  return filled_with(shape, value, options, location_of(device_of(value)));
}

Tensor zeros_like(const Tensor& x, const CreationOptions& options) {
  return filled("zeros_like", x.shape(), 0, options.dtype.value_or(x.dtype()), options.device, device_of(x));
}

Tensor ones_like(const Tensor& x, const CreationOptions& options) {
  return filled("ones_like", x.shape(), 1, options.dtype.value_or(x.dtype()), options.device, device_of(x));
}

Tensor empty_like(const Tensor& x, const CreationOptions& options) { return zeros_like(x, options); }

Tensor full_like(const Tensor& x, const Tensor& value, const CreationOptions& options) {
  return filled_with(x.shape(), value, {options.dtype.value_or(x.dtype()), options.device}, device_of(x));
}

Tensor arange(const Tensor& stop, const CreationOptions& options) { return arange(0, stop, 1, options); }

Tensor arange(const Tensor& start, const Tensor& stop, const Tensor& step, const CreationOptions& options) {
  const Device device = device_named("arange", options.device);
  bool whole = true;
  for (const Tensor& bound : {start, stop, step}) {
    check_scalar("arange", "a bound or step", bound);
    whole = whole && !is_inexact(bound.dtype());
  }
  if (step.item() == 0) throw ValueError("arange: the step is 0. Use a positive or a negative one.");
  if (whole) return placed(whole_range(start, stop, step, options.dtype), device);
  return placed(cast(fractional_range(start, stop, step), options.dtype.value_or(float64)), device);
}

Tensor linspace(const Tensor& start, const Tensor& stop, std::int64_t num, const LinspaceOptions& options) {
  const Device device =
      device_named("linspace", options.device, location_of(std::max(device_of(start), device_of(stop))));
  check_scalar("linspace", "start", start);
  check_scalar("linspace", "stop", stop);
  if (num < 0) throw ValueError(fmt::format("linspace: num is {}, but cannot be negative.", num));
  const trace::Within within("linspace");
  const DType common = promote("linspace", Domain::inexact, {start, stop})[0].dtype();
  const DType working = result_type(common, float64);
  const Tensor first = astype(start, working);
  const Tensor last = astype(stop, working);
  const std::int64_t intervals = std::max<std::int64_t>(options.endpoint ? num - 1 : num, 1);
  const Tensor positions = iota(num);
  const auto between = [&](const Tensor& a, const Tensor& b) {
    return a + (positions * ((b - a) / intervals));
  };
  // A range too wide to subtract its ends is walked in halves.
  const Tensor inner = where(isfinite(last - first), between(first, last), 2 * between(first / 2, last / 2));
  const Tensor values = where(positions == intervals, last, where(positions == 0, first, inner));
  return placed(astype(values, options.dtype.value_or(common)), device);
}

Tensor eye(std::int64_t n_rows, const EyeOptions& options) {
  const Device device = device_named("eye", options.device);
  const TensorType type{options.dtype.value_or(float64), {n_rows, options.n_cols.value_or(n_rows)}};
  check_type("eye", type);
  const DType dtype = position_dtype(n_rows + type.shape[1]);
  const Tensor rows = iota_along(0, 2, n_rows, dtype);
  // The compiler knows the plain comparison for a diagonal.
  const Tensor wanted = options.k == 0 ? rows : rows + std::clamp(options.k, -n_rows, type.shape[1]);
  return placed(cast(iota_along(1, 2, type.shape[1], dtype) == wanted, type.dtype), device);
}

Tensor tril(const Tensor& x, std::int64_t k) { return triangle("tril", x, k, true); }
Tensor triu(const Tensor& x, std::int64_t k) { return triangle("triu", x, k, false); }

Tensors meshgrid(const Tensors& arrays, std::string_view indexing) {
  if (indexing != "xy" && indexing != "ij") {
    throw ValueError(fmt::format(R"(meshgrid: indexing is "{}". Use "xy" or "ij".)", indexing));
  }
  Tensors lines;
  for (const Tensor& array : arrays) {
    const std::size_t axis = lines.size();
    Shape shape(arrays.size(), 1);
    shape[indexing == "xy" && arrays.size() > 1 && axis < 2 ? 1 - axis : axis] = array.size();
    lines.push_back(reshape(array, shape));
  }
  return broadcast_arrays(lines);
}

}  // namespace jacana
