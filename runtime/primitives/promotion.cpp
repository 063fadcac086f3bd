#include <fmt/core.h>

#include <algorithm>

#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/host_cast.hpp"
#include "runtime/primitives/weak.hpp"

namespace jacana {
namespace {

/// Bool, integer, float, complex.
int kind_of(DType dtype) {
  if (is_inexact(dtype)) return is_complex(dtype) ? 3 : 2;
  return dtype == bool_ ? 0 : 1;
}

DType common_integer(DType a, DType b) {
  if (is_signed_integer(a) == is_signed_integer(b)) return std::max(a, b);
  const DType unsigned_one = std::max(a, b);
  if (unsigned_one == uint64) {
    throw TypeError(fmt::format("no integer dtype holds both {} and {}. Cast one of them with astype.",
                                to_string(a), to_string(b)));
  }
  return std::max(std::min(a, b), static_cast<DType>(unsigned_one - uint8 + int16));
}

bool is_number(const Tensor& x) { return x.is_weak() && x.dtype() != bool_; }

struct DomainFacts {
  bool (*holds)(DType);
  std::string_view description;
};

DomainFacts facts_of(ops::Domain domain) {
  using ops::Domain;
  switch (domain) {
    case Domain::numeric: return {[](DType dtype) { return dtype != bool_; }, "numbers"};
    case Domain::ordered: return {[](DType dtype) { return !is_complex(dtype); }, "bools and real numbers"};
    case Domain::real:
      return {[](DType dtype) { return dtype != bool_ && !is_complex(dtype); }, "real numbers"};
    case Domain::bitwise: return {[](DType dtype) { return !is_inexact(dtype); }, "bools and integers"};
    case Domain::integer: return {is_integer, "integers"};
    case Domain::boolean: return {[](DType dtype) { return dtype == bool_; }, "bools"};
    case Domain::floating: return {is_floating, "real numbers"};
    default: return {[](DType) { return true; }, ""};
  }
}

}  // namespace

DType result_type(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == b || a == bool_) return b;
  if (is_integer(a)) return is_integer(b) ? common_integer(a, b) : b;
  if (is_half(b)) return float32;
  return a == float64 ? complex128 : b;
}

DType result_type(std::span<const Tensor> tensors) {
  if (tensors.empty()) throw ValueError("result_type: there is no tensor. Give at least one.");
  // Beside a float the integers have no say, so it must not matter whether they have a dtype in common.
  const bool inexact = std::ranges::any_of(tensors, [](const Tensor& x) { return is_inexact(x.dtype()); });
  DType strong = bool_;
  DType weak = bool_;
  for (const Tensor& tensor : tensors) {
    if (tensor.is_weak()) {
      weak = std::max(weak, tensor.dtype());
    } else if (is_inexact(tensor.dtype()) == inexact) {
      strong = result_type(strong, tensor.dtype());
    }
  }
  if (kind_of(weak) <= kind_of(strong)) return strong;
  return is_floating(strong) ? result_type(strong, complex64) : weak;
}

Tensors ops::promote(std::string_view operation, Domain domain, Tensors operands) {
  DType dtype = bool_;
  try {
    dtype = result_type(operands);
  } catch (const TypeError& error) {
    throw TypeError(fmt::format("{}: {}", operation, error.what()));
  }
  if ((domain == Domain::inexact || domain == Domain::floating) && !is_inexact(dtype)) dtype = float64;
  if (const DomainFacts facts = facts_of(domain); !facts.holds(dtype)) {
    throw TypeError(fmt::format("{}: it takes {}, not {}. Cast the operands with astype.", operation,
                                facts.description, to_string(dtype)));
  }
  if (std::ranges::all_of(operands, [&](const Tensor& x) { return x.dtype() == dtype; })) return operands;
  // A mask picks among the numbers beside it, and says nothing of their precision.
  const bool of_numbers =
      is_inexact(dtype) && std::ranges::any_of(operands, is_number) &&
      std::ranges::all_of(operands, [](const Tensor& x) { return x.is_weak() || x.dtype() == bool_; });
  for (Tensor& operand : operands) {
    if (operand.dtype() == dtype) continue;
    std::optional<Tensor> on_host = cast_on_host(operation, operand, dtype, can_be_weak(dtype));
    operand = on_host ? std::move(*on_host) : weak_if(of_numbers, cast(operand, dtype));
  }
  return operands;
}

}  // namespace jacana
