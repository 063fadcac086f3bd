#include <bit>

#include "jit/graph/graph.hpp"

namespace jacana::ir {
namespace {

class Encoder {
 public:
  explicit Encoder(Key& key) : key_(key) {}

  bool cacheable() const { return cacheable_; }

  void node(const Operation& operation, const TensorType& type) {
    add(operation.index());
    std::visit(*this, operation);
    tensor_type(type);
  }

  void operator()(const Parameter& op) { add(op.position); }
  void operator()(const Constant& op) { add(op.real, op.imag); }
  void operator()(const Argument& op) { add(op.value); }
  void operator()(const Iota& /*op*/) {}
  void operator()(const Elementwise& op) { add(std::bit_cast<std::intptr_t>(op.function)); }
  void operator()(const View& op) { list(op.map.terms()); }
  void operator()(const Reshape& /*op*/) {}
  void operator()(const Concat& op) { add(op.axis); }
  void operator()(const Pad& op) { add(op.axis, op.start); }
  void operator()(const Cumulative& op) { add(op.reducer, op.axis); }
  void operator()(const Contract& op) { add(op.derivative); }
  void operator()(const Gather& op) { add(op.axis); }
  void operator()(const Scatter& op) { add(op.axis, op.add, op.unordered.value_or(Reducer::dot)); }
  void operator()(const Result& op) { add(op.position); }

  void operator()(const Reduce& op) {
    add(op.reducer, op.derivative, op.block);
    list(op.axes);
  }

  void operator()(const Check& op) {
    add(op.extent, op.least);
    list(op.operation);
  }

  void operator()(const Procedure& op) {
    add(op.kind.index(), op.results.size());
    std::visit(*this, op.kind);
    for (const TensorType& type : op.results) tensor_type(type);
  }

  void operator()(const Loop& op) {
    add(op.carries, op.sequences, op.length, op.reverse);
    graph(*op.body);
  }

  void operator()(const While& op) {
    graph(*op.condition);
    graph(*op.body);
  }

  void operator()(const Branch& op) {
    graph(*op.if_true);
    graph(*op.if_false);
  }

  void operator()(const Call& op) {
    list(op.routine->name());
    cacheable_ = cacheable_ && op.routine->cacheable();
  }

 private:
  template <class... Words>
  void add(Words... words) {
    (key_.push_back(static_cast<std::int64_t>(words)), ...);
  }

  template <class List>
  void list(const List& words) {
    add(words.size());
    key_.insert(key_.end(), words.begin(), words.end());
  }

  void tensor_type(const TensorType& type) {
    add(type.dtype | (static_cast<int>(location_of(type.device)) << 8));
    list(type.shape);
  }

  void graph(const Graph& body) {
    add(body.size(), body.parameter_count);
    for (const Node& inner : body.nodes) {
      node(inner.operation, inner.type);
      list(inner.inputs);
    }
    list(body.outputs);
  }

  Key& key_;
  bool cacheable_ = true;
};

}  // namespace

bool encode(const Operation& operation, const TensorType& type, Key& key) {
  Encoder encoder(key);
  encoder.node(operation, type);
  return encoder.cacheable();
}

}  // namespace jacana::ir
