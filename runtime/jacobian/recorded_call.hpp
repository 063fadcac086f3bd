#pragma once

#include "jacana/function.hpp"
#include "runtime/jacobian/recording.hpp"

namespace jacana::autodiff {

/// One run of a function, recorded for derivatives by some of its arguments.
class RecordedCall {
 public:
  RecordedCall(std::string_view operation, const Function& f, Tensors arguments,
               const std::vector<int>& argnums);
  /// By all the arguments.
  RecordedCall(std::string_view operation, const Function& f, const Tensors& primals);

  std::span<const trace::Equation> equations() const { return recording_.equations(); }
  const Origins& origins() const { return origins_; }
  Types origin_types() const;
  const Tensors& results() const { return results_; }
  /// The results that are differentiated.
  Tensors targets(std::string_view operation, bool has_aux) const;

 private:
  Recording recording_;
  Origins origins_;
  Tensors results_;
};

}  // namespace jacana::autodiff
