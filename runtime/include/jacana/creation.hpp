#pragma once

#include <initializer_list>
#include <optional>

#include "jacana/tensor.hpp"

namespace jacana {

struct CreationOptions {
  std::optional<DType> dtype;
  std::string device;  ///< If empty, that of the tensor given, or else "cpu".
};

/// Copies dense, row-major elements.
Tensor copy_from(const void* elements, const Shape& shape, DType dtype);
/// Shares dense, row-major, aligned elements, which `owner` keeps alive. The caller must not write to them
/// before all that depends on the tensor has been evaluated.
Tensor share_memory(const void* elements, const Shape& shape, DType dtype, std::shared_ptr<const void> owner);

/// `x`, with a copy of its elements if they are shared memory.
Tensor unshared(const Tensor& x);

/// The tensor itself, no longer weak, and cast if a dtype is given.
Tensor asarray(const Tensor& x, const CreationOptions& options = {});

template <Number T>
Tensor asarray(std::initializer_list<T> values, const CreationOptions& options = {}) {
  return asarray(copy_from(values.begin(), {std::ssize(values)}, dtype_of<T>()), options);
}

template <Number T>
Tensor asarray(const std::vector<T>& values, const CreationOptions& options = {}) {
  using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
  if constexpr (std::is_same_v<T, Stored>) {
    return asarray(copy_from(values.data(), {std::ssize(values)}, dtype_of<T>()), options);
  } else {
    const std::vector<Stored> bytes(values.begin(), values.end());
    return asarray(copy_from(bytes.data(), {std::ssize(values)}, bool_), options);
  }
}

/// `zeros(shape, dtype=None, *, device=None)`: Zeros, float64 by default.
Tensor zeros(const Shape& shape, const CreationOptions& options = {});
/// `ones(shape, dtype=None, *, device=None)`: Ones, float64 by default.
Tensor ones(const Shape& shape, const CreationOptions& options = {});
/// `empty(shape, dtype=None, *, device=None)`: A tensor whose values are unspecified.
Tensor empty(const Shape& shape, const CreationOptions& options = {});
/// `value` is a scalar, whose dtype is the default.
Tensor full(const Shape& shape, const Tensor& value, const CreationOptions& options = {});

/// `zeros_like(x, /, dtype=None, *, device=None)`: Zeros with the shape and dtype of x.
Tensor zeros_like(const Tensor& x, const CreationOptions& options = {});
/// `ones_like(x, /, dtype=None, *, device=None)`: Ones with the shape and dtype of x.
Tensor ones_like(const Tensor& x, const CreationOptions& options = {});
/// `empty_like(x, /, dtype=None, *, device=None)`: Unspecified values, shaped like x.
Tensor empty_like(const Tensor& x, const CreationOptions& options = {});
Tensor full_like(const Tensor& x, const Tensor& value, const CreationOptions& options = {});

/// The bounds and the step are scalars that can be read. int64 if all are integers, else float64.
Tensor arange(const Tensor& stop, const CreationOptions& options = {});
Tensor arange(const Tensor& start, const Tensor& stop, const Tensor& step = 1,
              const CreationOptions& options = {});

struct LinspaceOptions {
  std::optional<DType> dtype;
  std::string device;  ///< If empty, that of the bounds.
  bool endpoint = true;
};
/// `linspace(start, stop, /, num, *, dtype=None, device=None, endpoint=True)`: num evenly spaced numbers.
Tensor linspace(const Tensor& start, const Tensor& stop, std::int64_t num,
                const LinspaceOptions& options = {});

struct EyeOptions {
  std::optional<std::int64_t> n_cols;
  std::int64_t k = 0;  ///< The diagonal: positive is above the main one.
  std::optional<DType> dtype;
  std::string device = "cpu";
};
Tensor eye(std::int64_t n_rows, const EyeOptions& options = {});

/// The lower or upper triangle of each matrix, from diagonal `k`.
Tensor tril(const Tensor& x, std::int64_t k = 0);
Tensor triu(const Tensor& x, std::int64_t k = 0);

/// `meshgrid(*arrays, indexing='xy')`: Coordinate grids from vectors. indexing is 'xy' or 'ij'.
Tensors meshgrid(const Tensors& arrays, std::string_view indexing = "xy");

}  // namespace jacana
