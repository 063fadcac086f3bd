#include "jit/exec/devices.hpp"

#include <cstring>

#include "jit/base/memory.hpp"
#include "jit/base/settings.hpp"
#include "jit/cpu/backend.hpp"
#include "jit/cuda/backend.hpp"

namespace jacana::exec {

const backend::Backend& backend_of(ir::Device device) {
  return is_gpu(device) ? cuda::backend_for(device) : cpu::backend_for(base::isa());
}

ir::Buffer moved(ir::Buffer buffer, std::int64_t bytes, ir::Device from, ir::Device to) {
  if (location_of(from) == location_of(to)) return buffer;
  if (is_gpu(from) && is_gpu(to)) buffer = moved(std::move(buffer), bytes, from, ir::Device::cpu);
  std::shared_ptr<void> result = backend_of(to).allocate(bytes);
  if (is_gpu(to)) {
    backend_of(to).upload(result.get(), buffer.get(), bytes, base::is_borrowed(buffer));
  } else {
    backend_of(from).download(result.get(), buffer.get(), bytes);
  }
  return result;
}

ir::Buffer lasting(ir::Buffer buffer, std::int64_t bytes, ir::Device device) {
  if (bytes == 0 || !base::is_borrowed(buffer)) return buffer;
  const backend::Backend& backend = backend_of(device);
  std::shared_ptr<void> own = backend.allocate(bytes);
  backend.copy(own.get(), buffer.get(), bytes);
  // The owner may overwrite its memory as soon as we return.
  backend.synchronize();
  return own;
}

std::vector<ir::Buffer> gathered_on(const backend::Backend& to, std::span<const ir::Buffer> buffers,
                                    std::span<const ir::Device> devices,
                                    std::span<const passes::Slot> slots) {
  constexpr std::int64_t small = 16;
  std::vector<ir::Buffer> gathered(buffers.size());
  std::vector<std::size_t> staged;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const std::int64_t bytes = slots[i].bytes;
    if (!is_gpu(devices[i]) && bytes > 0 && bytes <= small) {
      staged.push_back(i);
    } else {
      gathered[i] = moved(buffers[i], bytes, devices[i], to.device());
    }
  }
  if (staged.empty()) return gathered;
  std::vector<std::byte> on_host(staged.size() * small);
  const std::shared_ptr<void> block = to.allocate(std::ssize(on_host));
  for (std::size_t k = 0; k < staged.size(); ++k) {
    std::memcpy(&on_host[k * small], buffers[staged[k]].get(), slots[staged[k]].bytes);
    gathered[staged[k]] = {block, static_cast<const std::byte*>(block.get()) + (k * small)};
  }
  to.upload(block.get(), on_host.data(), std::ssize(on_host), false);
  return gathered;
}

}  // namespace jacana::exec
