#pragma once

#include "runtime/core/program.hpp"

namespace jacana::autodiff {

/// Spans the user's code in a `custom_jvp` or `custom_vjp`, which may hand values to other libraries.
class CustomScope final : public trace::Recorder {
 public:
  /// For a rule.
  CustomScope() { start(); }
  /// For the function itself.
  explicit CustomScope(const Tensors& arguments) : is_rule_(false) {
    trace::insert(covered_, arguments);
    start();
  }
  ~CustomScope() override { stop(); }

  void observe(const trace::Equation& equation, TraceId owner) override;

  bool is_rule() const { return is_rule_; }
  /// Whether enclosing derivatives reach `x` through the function's arguments alone, so the rule gives them.
  bool covers(const Tensor& x) const { return covered_.contains(id_of(x)); }

  /// What was converted to a number or an array. The results may depend on it in ways that nothing recorded.
  Tensors converted;

 private:
  bool is_rule_ = true;
  trace::Ids covered_;
};

}  // namespace jacana::autodiff
