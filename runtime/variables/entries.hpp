#pragma once

#include "jacana/stateful.hpp"
#include "jacana/variable.hpp"
#include "runtime/variables/state.hpp"

namespace jacana::state {

/// A slot with a name, and what may be loaded into it.
struct Entry {
  std::string name;
  SlotPointer slot;
  /// An extent of -1 stands for any.
  TensorType type;
  bool may_be_empty = false;
};
using Entries = std::vector<Entry>;

inline SlotPointer slot_of(const Variable& variable) { return variable.internal().shared_from_this(); }

inline Entry entry_of(std::string name, const Variable& variable) {
  return {std::move(name), slot_of(variable), variable.internal().type};
}

/// Each Variable once, at its first position.
std::vector<Variable> distinct(const std::vector<Variable>& variables);

/// A slot that starts with this value, which must not be traced.
SlotPointer slot_holding(const Tensor& value);

/// Empty slots are left out.
NamedTensors snapshot(const Entries& entries);
/// Fills all the slots or none. Every tensor must have an entry.
void restore(std::string_view operation, const Entries& entries, const NamedTensors& tensors);

}  // namespace jacana::state
