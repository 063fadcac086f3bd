#pragma once

#include <atomic>

#include "jit/graph/graph.hpp"

namespace jacana::base {
class Mutex;
}

namespace jacana::ir {

class Deferred;
using Value = std::shared_ptr<Deferred>;
using Values = std::vector<Value>;

/// A node of the graph that eager operations grow. Once it has data it lets go of its inputs.
/// Threads may share it: what changes is guarded by one lock, which `Capture` and `resolve` take.
class Deferred {
 public:
  /// If the type names no device, it is the inputs'.
  Deferred(Operation operation, TensorType type, Values inputs);
  Deferred(TensorType type, Buffer data);
  Deferred(const Deferred&) = delete;
  Deferred& operator=(const Deferred&) = delete;
  ~Deferred();

  const Operation& operation() const { return operation_; }
  const TensorType& type() const { return type_; }
  const Shape& shape() const { return type_.shape; }
  DType dtype() const { return type_.dtype; }
  Device device() const { return type_.device; }

  bool ready() const { return ready_.load(std::memory_order_acquire); }
  /// Only once it is ready.
  const Buffer& data() const { return data_; }
  void resolve(Buffer data);

  /// Whether so much work or memory hangs on this value that it should be evaluated now. The answer depends
  /// on the program alone, so the iterations of a loop are cut at the same places.
  bool overdue() const;

  /// The bytes of data that it keeps alive while it is pending, and that no later value has taken over.
  std::int64_t claimed_bytes() const { return claimed_bytes_.load(std::memory_order_relaxed); }
  /// Whether those are many, and far more than its own, as for the mean of a batch.
  bool is_summary() const;

 private:
  friend class Capture;

  static base::Mutex graph_mutex;

  Operation operation_;
  TensorType type_;
  Values inputs_;
  Buffer data_;
  std::atomic<bool> ready_ = false;
  /// The longest chain of pending operations that ends here, and the bytes that it keeps alive.
  int depth_ = 0;
  std::int64_t held_bytes_ = 0;
  /// The bytes that no other value has counted. Its first user takes them over, so none is counted twice.
  std::atomic<std::int64_t> claimed_bytes_ = 0;

  std::uint64_t last_capture_ = 0;
  NodeId position_ = 0;
  int times_computed_ = 0;
};

inline Value make(Operation operation, TensorType type, Values inputs = {}) {
  return std::make_shared<Deferred>(std::move(operation), std::move(type), std::move(inputs));
}

inline Value view(const Value& x, Shape shape, IndexMap map) {
  return make(View{std::move(map)}, {x->dtype(), std::move(shape)}, {x});
}

Value broadcast(const Value& x, const Shape& shape);
Value reshape(const Value& x, const Shape& shape);
/// `x`, to be left in this device's memory when it is evaluated.
Value located(const Value& x, Device device);
/// A `Result` for each of the procedure's.
Values results_of(Procedure procedure, Values inputs);
/// The scalar in `data`, as a `Constant`.
Value constant_from(DType dtype, const void* data);

}  // namespace jacana::ir
