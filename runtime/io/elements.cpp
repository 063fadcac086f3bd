#include "runtime/io/elements.hpp"

#include "jacana/creation.hpp"
#include "jit/base/memory.hpp"
#include "runtime/core/checks.hpp"

namespace jacana::io {

bool is_possible(const TensorType& type) try {
  check_type("load", type);
  return true;
} catch (const Error&) {
  return false;
}

Tensor tensor_from_bytes(const TensorType& type, const std::function<void(std::span<char>)>& fill) {
  const std::shared_ptr<void> memory = base::allocate(type.bytes());
  const std::span bytes(static_cast<char*>(memory.get()), type.bytes());
  fill(bytes);
  if (type.dtype == bool_) {
    for (char& flag : bytes) flag = flag != 0 ? 1 : 0;
  }
  return share_memory(memory.get(), type.shape, type.dtype, memory);
}

std::string_view bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), static_cast<std::size_t>(type_of(tensor).bytes())};
}

}  // namespace jacana::io
