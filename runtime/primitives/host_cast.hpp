#pragma once

#include "runtime/core/tensor_data.hpp"

namespace jacana {

constexpr bool can_be_weak(DType dtype) {
  return dtype == bool_ || dtype == int64 || dtype == uint64 || dtype == float64 || dtype == complex128;
}

/// Holds every int64 and uint64, and their differences.
__extension__ using WideInteger = __int128;

inline WideInteger wide_item(const Tensor& x) {
  return x.dtype() == uint64 ? WideInteger{x.item<std::uint64_t>()} : WideInteger{x.item<std::int64_t>()};
}

/// A scalar of the host language in another dtype, with no kernel. Nothing for any other tensor, for one that
/// a tape watches, or if the cast would truncate. Throws if an integer does not fit.
std::optional<Tensor> cast_on_host(std::string_view operation, const Tensor& x, DType dtype, bool weak);

}  // namespace jacana
