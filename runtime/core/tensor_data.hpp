#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "jacana/tensor.hpp"
#include "jit/lazy/value.hpp"

namespace jacana {

using ir::Device;
using ir::TensorType;
using Types = std::vector<TensorType>;

/// Tapes and traces know a tensor by this, so equal expressions stay apart until they are compiled.
using TensorId = std::uint64_t;
/// A trace that starts later has a greater one. Zero stands for none.
using TraceId = std::uint64_t;

/// The bytes of one element.
struct alignas(8) HostScalar : std::array<std::byte, 16> {};

/// Holds one of three things: a node of the deferred graph, a scalar of the host, or a place in a trace.
struct detail::TensorData : std::enable_shared_from_this<TensorData> {
  TensorType type;
  TensorId id = 0;
  ir::Value value;
  std::optional<HostScalar> scalar;
  TraceId trace = 0;
  bool weak = false;
  /// The NaN finder's mark, set before anyone else has the tensor.
  mutable std::shared_ptr<const std::string> nan_origin;
  /// What `data()` gives for a tensor on a GPU.
  mutable ir::Buffer host_copy;
};

/// The latest that was given, to a tensor or a trace.
inline std::atomic<TensorId> last_tensor_id = 0;
inline TensorId next_tensor_id() { return last_tensor_id.fetch_add(1, std::memory_order_relaxed) + 1; }

Tensor tensor_of(ir::Value value, bool weak = false);
/// `device` must have the value's memory.
Tensor tensor_of(ir::Value value, Device device, bool weak);
Tensor host_scalar(DType dtype, const HostScalar& scalar, bool weak);
Tensor traced_tensor(TensorType type, TraceId trace, bool weak = false);

inline const TensorType& type_of(const Tensor& x) { return x.internal().type; }
inline Device device_of(const Tensor& x) { return type_of(x).device; }
inline TensorId id_of(const Tensor& x) { return x.internal().id; }
Types types_of(const Tensors& tensors);

/// These two throw for a traced tensor.
ir::Value value_of(const Tensor& x);
/// Evaluates `x`. The buffer is on its device.
ir::Buffer buffer_of(const Tensor& x);
/// The same, but a copy if it is shared memory.
ir::Buffer lasting_buffer_of(const Tensor& x);

/// As `eval`, but it does not wait for a GPU.
void start_evaluating(std::span<const Tensor> tensors);

}  // namespace jacana
