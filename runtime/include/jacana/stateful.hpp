#pragma once

#include <map>

#include "jacana/tensor.hpp"

namespace jacana {

namespace state {
struct Entry;
}

using NamedTensors = std::map<std::string, Tensor>;

/// Something that training changes, such as an optimizer. Its state stays live under `jit`, and goes into
/// checkpoints. Copies of it are handles to the same state.
class Stateful {
 public:
  virtual ~Stateful() = default;

  /// A snapshot.
  NamedTensors state_dict() const;
  /// Takes what `state_dict` gave for an object built in the same way. If it throws, nothing has changed.
  void load_state_dict(const NamedTensors& state) const;

  /// For the library's own classes: appends the slots that hold the state.
  virtual void list_state(std::vector<state::Entry>& entries) const = 0;
};

}  // namespace jacana
