#include <fmt/core.h>

#include <cstring>
#include <utility>

#include "jacana/function.hpp"
#include "jacana/indexing.hpp"
#include "jacana/inspect.hpp"
#include "jit/base/mutex.hpp"
#include "jit/exec/devices.hpp"
#include "jit/lazy/evaluate.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/nan_finder.hpp"

namespace jacana {
namespace {

std::shared_ptr<detail::TensorData> new_data(TensorType type, bool weak) {
  auto data = std::make_shared<detail::TensorData>();
  data->type = std::move(type);
  data->id = next_tensor_id();
  data->weak = weak;
  return data;
}

ir::Buffer buffer_of_scalar(const detail::TensorData& data) {
  return {data.shared_from_this(), &data.scalar.value()};
}

}  // namespace

Tensor tensor_of(ir::Value value, bool weak) {
  const Device device = value->device();
  return tensor_of(std::move(value), device, weak);
}

Tensor tensor_of(ir::Value value, Device device, bool weak) {
  auto data = new_data({value->dtype(), value->shape(), device}, weak);
  data->value = std::move(value);
  return Tensor(std::move(data));
}

Tensor host_scalar(DType dtype, const HostScalar& scalar, bool weak) {
  auto data = new_data({dtype, {}}, weak);
  data->scalar = scalar;
  return Tensor(std::move(data));
}

Tensor traced_tensor(TensorType type, TraceId trace, bool weak) {
  auto data = new_data(std::move(type), weak);
  data->trace = trace;
  return Tensor(std::move(data));
}

Types types_of(const Tensors& tensors) {
  Types types;
  types.reserve(tensors.size());
  for (const Tensor& tensor : tensors) types.push_back(type_of(tensor));
  return types;
}

ir::Value value_of(const Tensor& x) {
  const detail::TensorData& data = x.internal();
  if (data.value) return data.value;
  if (data.scalar) return std::make_shared<ir::Deferred>(data.type, buffer_of_scalar(data));
  throw TypeError(
      fmt::format("a traced {} cannot be read: inside jit, vmap or scan it stands for many values. Use cond, "
                  "where or while_loop to depend on it, or return it and read it outside.",
                  to_string(data.type)));
}

ir::Buffer buffer_of(const Tensor& x) {
  const detail::TensorData& data = x.internal();
  if (data.nan_origin) trace::refuse_marked(x);
  if (data.scalar) return buffer_of_scalar(data);
  if (!data.value || !data.value->ready()) lazy::evaluate({value_of(x)});
  return data.value->data();
}

ir::Buffer lasting_buffer_of(const Tensor& x) {
  return exec::lasting(buffer_of(x), type_of(x).bytes(), device_of(x));
}

Tensor Tensor::weak_scalar(DType dtype, const void* value) {
  HostScalar scalar{};
  std::memcpy(scalar.data(), value, itemsize(dtype));
  return host_scalar(dtype, scalar, true);
}

const detail::TensorData& Tensor::internal() const {
  if (!data_) throw ValueError("this Tensor is undefined. Assign it a value before using it.");
  return *data_;
}

DType Tensor::dtype() const { return internal().type.dtype; }
const Shape& Tensor::shape() const { return internal().type.shape; }
bool Tensor::is_weak() const { return internal().weak; }
bool Tensor::is_traced() const { return internal().trace != 0; }

std::string Tensor::device() const { return to_string(device_of(*this)); }

const void* Tensor::data() const {
  const ir::Buffer buffer = buffer_of(*this);
  const TensorType& type = data_->type;
  if (!is_gpu(type.device)) return buffer.get();
  static base::Mutex mutex;
  std::unique_lock lock(mutex);
  if (data_->host_copy) return data_->host_copy.get();
  // Not under the lock, since it waits for the GPU.
  lock.unlock();
  const ir::Buffer copy = exec::moved(buffer, type.bytes(), type.device, Device::cpu);
  lock.lock();
  if (!data_->host_copy) data_->host_copy = copy;
  return data_->host_copy.get();
}

void Tensor::check_single() const {
  if (size() == 1) return;
  throw ShapeError(fmt::format("item: a tensor of shape {} is not a single number. Index or reduce it first.",
                               to_string(shape())));
}

Tensor Tensor::operator[](std::int64_t position) const { return index(*this, {Tensor(position)}); }

void eval(std::span<const Tensor> tensors) {
  start_evaluating(tensors);
  Device waited = Device::cpu;
  for (const Tensor& tensor : tensors) {
    if (!is_gpu(device_of(tensor)) || tensor.is_traced()) continue;
    if (std::exchange(waited, device_of(tensor)) != device_of(tensor)) exec::backend_of(waited).synchronize();
  }
}

void start_evaluating(std::span<const Tensor> tensors) {
  ir::Values pending;
  for (const Tensor& tensor : tensors) {
    trace::refuse_marked(tensor);
    const ir::Value& value = tensor.internal().value;
    if (value && !value->ready()) pending.push_back(value);
  }
  if (!pending.empty()) lazy::evaluate(std::move(pending));
}

std::string explain(const Tensor& tensor, std::string_view show) {
  return lazy::explain({value_of(tensor)}, show);
}

Results::operator Tensor() const {
  if (size() == 1) return front();
  throw TypeError(
      fmt::format("the function gave {} results where one tensor is wanted. Pick one with [].", size()));
}

void detail::check_argument_count(std::size_t wanted, std::size_t given) {
  if (wanted == given) return;
  throw TypeError(fmt::format("the function takes {} tensors, but was called with {}.", wanted, given));
}

}  // namespace jacana
