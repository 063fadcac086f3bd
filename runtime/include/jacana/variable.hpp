#pragma once

#include <optional>

#include "jacana/tensor.hpp"

namespace jacana {

namespace detail {
struct VariableState;
}

/// While it lives, this thread reads autocast Variables in `dtype`, a float dtype; with none, in their own.
/// Scopes nest.
class Autocast {
 public:
  explicit Autocast(std::optional<DType> dtype);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

  /// That of this thread's innermost scope.
  static std::optional<DType> current();

 private:
  std::optional<DType> previous_;
};

struct VariableOptions {
  std::optional<DType> dtype;
  bool trainable = true;  ///< Tapes watch it on first use, if its dtype has derivatives.
  bool autocast = false;  ///< For a float dtype: it is read in the dtype of the `Autocast` scope.
};

/// A handle to a tensor that can be replaced, keeping its shape and dtype. It stays live under `jit`.
///
/// Every change is evaluated before it is made, so a call that throws changes nothing. A new value has
/// `dtype()` or one that promotes to `true_dtype()`, and the stored value is updated at full precision.
/// No derivative passes through a change.
class Variable {
 public:
  explicit Variable(const Tensor& value, const VariableOptions& options = {});
  /// A template, so that `Variable(0)` is not taken for a null pointer.
  template <std::same_as<detail::VariableState> State>
  explicit Variable(std::shared_ptr<State> state) : state_(std::move(state)) {}

  /// A snapshot in `dtype()`: later assignments do not change it.
  Tensor value() const;
  operator Tensor() const { return value(); }
  /// The same in `true_dtype()`.
  Tensor true_value() const;

  /// That of a read here and now.
  DType dtype() const;
  /// That of the stored value, and of derivatives by it.
  DType true_dtype() const;
  const Shape& shape() const;
  /// That of its initial value. What is assigned to it is moved there.
  std::string device() const;
  bool trainable() const;
  bool autocast() const;

  /// The value broadcasts to the Variable's shape.
  const Variable& assign(const Tensor& value) const;
  const Variable& assign_add(const Tensor& value) const;
  const Variable& assign_sub(const Tensor& value) const;

  /// These change the slices at `indices` of the first axis. With duplicate indices all updates apply, in
  /// order.
  const Variable& scatter_update(const Tensor& indices, const Tensor& updates) const;
  const Variable& scatter_add(const Tensor& indices, const Tensor& updates) const;
  const Variable& scatter_sub(const Tensor& indices, const Tensor& updates) const;
  const Variable& scatter_mul(const Tensor& indices, const Tensor& updates) const;
  const Variable& scatter_div(const Tensor& indices, const Tensor& updates) const;
  const Variable& scatter_min(const Tensor& indices, const Tensor& updates) const;
  const Variable& scatter_max(const Tensor& indices, const Tensor& updates) const;

  /// Where optimizers find the gradient. It has the Variable's shape and true dtype.
  std::optional<Tensor> grad() const;
  void set_grad(const std::optional<Tensor>& gradient) const;
  /// Where Jacobian descent keeps a gradient for each loss, along one more axis in front.
  std::optional<Tensor> jac() const;
  void set_jac(const std::optional<Tensor>& jacobian) const;

  /// Equal for handles to one Variable.
  const void* identity() const { return state_.get(); }
  detail::VariableState& internal() const { return *state_; }

 private:
  std::shared_ptr<detail::VariableState> state_;
};

}  // namespace jacana
