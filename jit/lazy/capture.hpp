#pragma once

#include <map>

#include "jit/lazy/value.hpp"

namespace jacana::ir {

/// A snapshot of all that some values depend on.
class Capture {
 public:
  enum class Keep : std::uint8_t {
    outputs,
    /// Also the pending values that others refer to, and that would be costly to compute again.
    shared_work,
  };

  /// `parameters` become the graph's first; the values that are ready follow them.
  Capture(const Values& outputs, const Values& parameters, Keep keep = Keep::outputs);

  /// Those asked for, then those kept.
  const Values& outputs() const { return outputs_; }
  /// The data of the parameters that were ready.
  const std::vector<Buffer>& data() const { return data_; }

  /// Where it should run: on a GPU if any of it is on one.
  Device device() const;
  Graph graph() const;
  /// Equal for equal graphs. False if this one must not be cached.
  bool encode(Key& key) const;

 private:
  struct Entry {
    Value value;
    int parameter = -1;
    int first_input = 0;
    int input_count = 0;
  };

  void visit(const Value& root, std::uint64_t stamp);
  void append(const Value& value, int parameter, std::uint64_t stamp);
  void keep_shared_work();
  bool joins_same_scalar(Deferred& scalar, std::uint64_t stamp);
  std::span<const NodeId> inputs_of(const Entry& entry) const {
    return std::span(inputs_).subspan(entry.first_input, entry.input_count);
  }

  std::vector<Entry> entries_;
  std::vector<NodeId> inputs_;
  Values outputs_;
  std::vector<NodeId> output_ids_;
  std::vector<Buffer> data_;
  /// The scalars that procedures take, by their memory.
  std::map<std::pair<const void*, DType>, NodeId> scalars_;
  int parameter_count_ = 0;
};

}  // namespace jacana::ir
