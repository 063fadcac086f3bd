#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "jacana/dtype.hpp"
#include "jacana/error.hpp"
#include "jacana/shape.hpp"

namespace jacana {

namespace detail {
struct TensorData;

template <class T>
inline constexpr bool is_std_complex = false;
template <class T>
inline constexpr bool is_std_complex<std::complex<T>> = true;
}  // namespace detail

/// A C++ type that has a dtype.
template <class T>
concept Number = (std::is_arithmetic_v<T> && sizeof(T) <= 8) || detail::is_std_complex<T>;

template <Number T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return bool_;
  } else if constexpr (std::is_integral_v<T>) {
    constexpr int step = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DType>((std::is_signed_v<T> ? int8 : uint8) + step);
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else {
    return sizeof(T) == 8 ? complex64 : complex128;
  }
}

/// A handle to an immutable array, cheap to copy and safe to share between threads.
///
/// Operations check shapes and dtypes at once, and defer the arithmetic until a value is read.
class Tensor {
 public:
  /// A handle to nothing, to be assigned later. Using it throws `ValueError`.
  Tensor() = default;

  /// A weak scalar: it takes the dtype of the tensor that it is combined with.
  template <Number T>
  Tensor(T value) {
    if constexpr (std::is_same_v<T, bool>) {
      *this = weak_scalar(bool_, &value);
    } else if constexpr (std::is_integral_v<T>) {
      const auto wide = static_cast<std::int64_t>(value);
      *this = weak_scalar(std::is_unsigned_v<T> && wide < 0 ? uint64 : int64, &wide);
    } else {
      const std::complex<double> wide(value);
      *this = weak_scalar(std::is_floating_point_v<T> ? float64 : complex128, &wide);
    }
  }

  explicit Tensor(std::shared_ptr<const detail::TensorData> data) : data_(std::move(data)) {}

  bool defined() const { return data_ != nullptr; }
  DType dtype() const;
  const Shape& shape() const;
  int ndim() const { return static_cast<int>(shape().size()); }
  std::int64_t size() const { return element_count(shape()); }
  /// True for a scalar of the host language, and for what is computed from such scalars alone.
  bool is_weak() const;
  /// True inside `jit`, `vmap` or `scan` for a tensor that stands for many values, and so cannot be read.
  bool is_traced() const;

  /// "cpu", "cuda", or "cuda:1" and so on. Operands must share a device, but for scalars on the CPU.
  std::string device() const;
  Tensor to_device(std::string_view device) const;

  /// Evaluates the tensor. Its elements, dense and row-major, stay there while a handle to it lives.
  /// They are in the host's memory: for a tensor on a GPU, a copy.
  const void* data() const;

  /// The elements in row-major order, cast to `T`.
  template <Number T>
  std::vector<T> to_vector() const {
    const Tensor cast = for_reading(dtype_of<T>());
    const auto* first = static_cast<const T*>(cast.data());
    return std::vector<T>(first, first + size());
  }

  /// The only element, cast to `T`.
  template <Number T = double>
  T item() const {
    check_single();
    return to_vector<T>()[0];
  }

  /// One slice along the first axis; `index()` has the other forms.
  Tensor operator[](std::int64_t position) const;

  const detail::TensorData& internal() const;

 private:
  static Tensor weak_scalar(DType dtype, const void* value);
  Tensor for_reading(DType dtype) const;
  void check_single() const;

  std::shared_ptr<const detail::TensorData> data_;
};

using Tensors = std::vector<Tensor>;

/// Returns when the results are in memory. Tensors evaluated together share their work.
void eval(std::span<const Tensor> tensors);

template <std::same_as<Tensor>... Rest>
void eval(const Tensor& first, const Rest&... rest) {
  eval(Tensors{first, rest...});
}

/// The values in nested brackets, as NumPy prints them, with the middle of a large tensor left out.
/// A traced tensor shows its shape and dtype.
std::string to_string(const Tensor& tensor);
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

/// The dtype of a binary operation on these two. Throws `TypeError` for uint64 with a signed integer.
DType result_type(DType a, DType b);
/// The same for any number of tensors, where weak scalars give way.
DType result_type(std::span<const Tensor> tensors);

}  // namespace jacana
