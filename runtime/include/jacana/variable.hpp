#pragma once

#include <optional>

#include "jacana/tensor.hpp"

namespace jacana {

namespace detail {
struct VariableState;
}

struct VariableOptions {
  std::optional<DType> dtype;
  bool trainable = true;  ///< Tapes watch it on first use, if its dtype has derivatives.
};

/// A handle to a tensor that can be replaced, keeping its shape and dtype. It stays live under `jit`.
class Variable {
 public:
  explicit Variable(const Tensor& value, const VariableOptions& options = {});

  /// A snapshot: later assignments do not change it.
  Tensor value() const;
  operator Tensor() const { return value(); }

  DType dtype() const;
  const Shape& shape() const;
  bool trainable() const;

  /// The value has the Variable's dtype or is weak, and broadcasts to its shape. It is evaluated before the
  /// Variable changes, so a call that throws changes nothing. No derivative passes through an assignment.
  const Variable& assign(const Tensor& value) const;
  const Variable& assign_add(const Tensor& value) const;
  const Variable& assign_sub(const Tensor& value) const;

  /// Equal for handles to one Variable.
  const void* identity() const { return state_.get(); }
  detail::VariableState& internal() const { return *state_; }

 private:
  std::shared_ptr<detail::VariableState> state_;
};

}  // namespace jacana
