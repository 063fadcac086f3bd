#pragma once

#include "jacana/tape.hpp"
#include "runtime/jacobian/recording.hpp"

namespace jacana::detail {

/// A recording that also follows Variables, and that can be used up.
class TapeState : public autodiff::Recording {
 public:
  explicit TapeState(bool persistent) : persistent_(persistent) {}

  void resume();
  void pause();
  bool recording() const { return recording_; }
  /// Keeps it for ever. It allocates nothing, so a destructor may call it.
  static void abandon(std::shared_ptr<TapeState> tape);

  void watch_source(const Source& source);
  void observe_read(const std::shared_ptr<VariableState>& variable, const Tensor& read) override;

  /// Throws if the tape is used up, or a source has no derivative.
  autodiff::Origins origins_of(std::string_view operation, const Sources& sources) const;
  /// The Variables of which some read passes the test, in the order of their first such read.
  std::vector<Variable> variables_read(const std::function<bool(const Tensor&)>& test) const;

  /// `compute()`, after which a tape that is not persistent is used up. If it throws, the tape stays whole.
  template <class Compute>
  auto use(Compute compute) {
    // A tape that is about to be used up need not record its own derivative.
    deaf_ = !persistent_;
    try {
      auto result = compute();
      if (!persistent_) use_up();
      return result;
    } catch (...) {
      deaf_ = used_up_;
      throw;
    }
  }

 private:
  struct Reads {
    std::shared_ptr<VariableState> variable;
    Tensors tensors;
  };

  void observe(const trace::Equation& equation, TraceId owner) override;
  void use_up();
  void check_not_used_up(std::string_view operation) const;

  bool persistent_;
  bool recording_ = false;
  bool deaf_ = false;
  bool used_up_ = false;
  std::unordered_map<const VariableState*, Reads> variables_;
  std::shared_ptr<TapeState> self_;
  const TapeState* abandoned_before_ = nullptr;
};

}  // namespace jacana::detail
