#include "runtime/primitives/host_cast.hpp"

#include <fmt/core.h>

#include <cstring>

#include "jacana/dtype_info.hpp"
#include "jit/base/half.hpp"
#include "runtime/core/recorder.hpp"
#include "runtime/primitives/elementwise_rule.hpp"

namespace jacana {
namespace {

template <class T>
T read(const HostScalar& scalar) {
  T value{};
  std::memcpy(static_cast<void*>(&value), scalar.data(), sizeof(T));
  return value;
}

template <class T>
HostScalar written(T value) {
  HostScalar scalar{};
  std::memcpy(scalar.data(), &value, sizeof(T));
  return scalar;
}

/// Rounded once. Unused bytes are zero, so a bool reads as an integer and a float as a complex number.
template <class Float>
std::complex<Float> as_complex(DType dtype, const HostScalar& scalar) {
  if (is_inexact(dtype)) return std::complex<Float>(read<std::complex<double>>(scalar));
  if (dtype == uint64) return static_cast<Float>(read<std::uint64_t>(scalar));
  return static_cast<Float>(read<std::int64_t>(scalar));
}

HostScalar to_inexact(DType from, const HostScalar& scalar, DType to) {
  if (real_dtype(to) == float32) return written(as_complex<float>(from, scalar));
  const std::complex<double> wide = as_complex<double>(from, scalar);
  if (to == float16) return written(ir::to_float16_bits(wide.real()));
  return to == bfloat16 ? written(ir::to_bfloat16_bits(wide.real())) : written(wide);
}

void check_fits(std::string_view operation, DType from, const HostScalar& scalar, DType to) {
  const auto bits = read<std::uint64_t>(scalar);
  const bool negative = from == int64 && read<std::int64_t>(scalar) < 0;
  const std::uint64_t greatest = iinfo(to).max;
  if (negative ? is_signed_integer(to) && ~bits <= greatest : bits <= greatest) return;
  throw ValueError(
      fmt::format("{}: the number {}{} does not fit in {}. Cast the tensor to a wider dtype first.",
                  operation, negative ? "-" : "", negative ? -bits : bits, to_string(to)));
}

const HostScalar* unwatched_scalar(const Tensor& x) {
  const detail::TensorData& data = x.internal();
  return data.scalar && can_be_weak(data.type.dtype) && !trace::is_watched(x) ? &*data.scalar : nullptr;
}

}  // namespace

std::optional<Tensor> cast_on_host(std::string_view operation, const Tensor& x, DType dtype, bool weak) {
  const HostScalar* scalar = unwatched_scalar(x);
  if (scalar == nullptr || !x.is_weak()) return std::nullopt;
  const DType from = x.dtype();
  if (from == dtype) return host_scalar(dtype, *scalar, weak);
  if (is_inexact(dtype) && (is_complex(dtype) || !is_complex(from))) {
    return host_scalar(dtype, to_inexact(from, *scalar, dtype), weak);
  }
  if (is_inexact(from) || dtype == bool_) return std::nullopt;
  check_fits(operation, from, *scalar, dtype);
  // The low bytes come first.
  return host_scalar(dtype, *scalar, weak);
}

std::optional<std::complex<double>> ops::known_scalar(const Tensor& x) {
  const HostScalar* scalar = unwatched_scalar(x);
  if (scalar == nullptr || !x.is_weak()) return std::nullopt;
  return as_complex<double>(x.dtype(), *scalar);
}

Tensor Tensor::for_reading(DType wanted) const {
  if (is_complex(dtype()) && !is_complex(wanted) && wanted != bool_) {
    throw TypeError(fmt::format("reading a {} tensor as {} would drop its imaginary part. Take real() first.",
                                to_string(dtype()), to_string(wanted)));
  }
  // Evaluated first, so that reading twice computes once.
  if (!is_gpu(device_of(*this))) {
    data();
    return ops::cast(*this, wanted);
  }
  // Cast on the host, which compiles no kernel for the GPU.
  const ir::Buffer on_host(data_, data());
  return ops::cast(tensor_of(std::make_shared<ir::Deferred>(TensorType{dtype(), shape()}, on_host)), wanted);
}

Tensor ops::literal(double value, DType dtype) {
  HostScalar scalar = written(static_cast<std::uint8_t>(value != 0 ? 1 : 0));
  if (is_inexact(dtype)) scalar = to_inexact(float64, written(value), dtype);
  if (is_integer(dtype)) scalar = written(static_cast<std::int64_t>(value));
  return tensor_of(ir::constant_from(dtype, scalar.data()));
}

}  // namespace jacana
