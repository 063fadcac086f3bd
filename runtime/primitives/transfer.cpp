#include "runtime/primitives/transfer.hpp"

#include <fmt/core.h>

#include <charconv>

#include "jit/cuda/gpu.hpp"
#include "runtime/primitives/batching.hpp"

namespace jacana {
namespace {

using namespace trace;

struct Transfer : Primitive {
  explicit Transfer(Device device)
      : Primitive({.name = "to_device",
                   .regularity = {Form::move, Range::least},
                   .role = Role::transfer,
                   .destination = device}) {}

  ir::Values lower(const ir::Values& x, const Types& /*results*/) const override {
    return {ir::located(x[0], properties_.destination)};
  }
  Tensors transpose(const Equation& at, const Mask& /*linear*/, const Tensors& dy) const override {
    return {ops::placed(dy[0], device_of(at.inputs[0]))};
  }
  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t /*size*/) const override {
    return {{ops::placed(x[0].value, properties_.destination)}};
  }
};

std::optional<int> gpu_ordinal(std::string_view name) {
  constexpr std::string_view prefix = "cuda:";
  if (name == "cuda") return 0;
  if (!name.starts_with(prefix)) return std::nullopt;
  unsigned ordinal = 0;
  const auto [end, error] = std::from_chars(name.begin() + prefix.size(), name.end(), ordinal);
  if (error != std::errc{} || end != name.end()) return std::nullopt;
  return std::min<unsigned>(ordinal, cuda::most_gpus);
}

}  // namespace

Device device_named(std::string_view operation, std::string_view name, Device otherwise) {
  if (name.empty()) return otherwise;
  if (name == "cpu") return Device::cpu;
  std::string reason;
  if (const std::optional<int> ordinal = gpu_ordinal(name)) {
    try {
      return cuda::Gpu::get(ir::gpu_number(*ordinal)).device();
    } catch (const MemoryError&) {
      throw;
    } catch (const Error& error) {
      reason = fmt::format(" {}", error.what());
    }
  }
  throw ValueError(fmt::format("{}: there is no device \"{}\" here.{} devices() lists those there are.",
                               operation, name, reason));
}

Tensor Tensor::to_device(std::string_view device) const {
  return ops::placed(*this, device_named("to_device", device));
}

Tensor ops::placed(const Tensor& x, Device device) {
  if (device_of(x) == device || (x.ndim() == 0 && !is_gpu(device_of(x)) && !is_gpu(device))) return x;
  return emit(Transfer(device), {x}, type_of(x));
}

}  // namespace jacana
