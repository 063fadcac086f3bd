#pragma once

#include <mutex>

#include "runtime/trace/program.hpp"

namespace jacana {

/// What all handles to one Variable share. Inside `jit`, reads and writes go to the trace instead.
struct detail::VariableState : std::enable_shared_from_this<VariableState> {
 public:
  VariableState(TensorType type, ir::Buffer data, bool trainable)
      : type_(std::move(type)), data_(std::move(data)), trainable_(trainable) {}

  const TensorType& type() const { return type_; }
  bool trainable() const { return trainable_; }

  ir::Buffer load() const {
    const std::scoped_lock lock(mutex_);
    return data_;
  }
  void store(ir::Buffer data) {
    const std::scoped_lock lock(mutex_);
    data_.swap(data);
  }

 private:
  TensorType type_;
  mutable std::mutex mutex_;
  ir::Buffer data_;
  bool trainable_;
};

using VariablePointer = std::shared_ptr<detail::VariableState>;

/// A snapshot, of which the tapes are told.
Tensor read_variable(const VariablePointer& variable);

/// Evaluates the values, and `results` with them, and only then changes the Variables.
void write_variables(std::string_view operation, const std::vector<VariablePointer>& variables,
                     const Tensors& values, const Tensors& results = {});

/// The trace of a `jit`. The Variables that it meets become hidden inputs, and outputs if they are assigned.
///
/// It also keeps the equations that do not depend on its inputs, since a later call may be under a tape that
/// watches what they do depend on.
class StatefulTrace : public trace::Trace {
 public:
  struct Use {
    VariablePointer variable;
    Tensor initial;
    Tensor assigned;
  };

  StatefulTrace() : Trace("jit") {}

  void observe(const trace::Equation& equation, TraceId /*owner*/) override { keep(equation); }
  Use& use_of(const VariablePointer& variable);
  const std::vector<Use>& uses() const { return uses_; }

 private:
  std::vector<Use> uses_;
  std::unordered_map<const detail::VariableState*, std::size_t> positions_;
};

}  // namespace jacana
