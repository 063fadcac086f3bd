#include "runtime/variables/rows.hpp"

#include <algorithm>
#include <cstring>

#include "jit/base/memory.hpp"

namespace jacana::state {

void Rows::write(const TensorType& type, void* whole) const noexcept {
  const std::int64_t width = type.bytes() / type.shape[0];
  const auto* at = static_cast<const std::int64_t*>(positions.get());
  const auto* rows = static_cast<const std::byte*>(values.get());
  for (std::int64_t i = 0; i < count; ++i)
    std::memcpy(static_cast<std::byte*>(whole) + (at[i] * width), rows + (i * width), width);
}

ir::Buffer Rows::over_scalar(const TensorType& type, const ir::Buffer& scalar) const {
  const std::int64_t bytes = type.bytes();
  std::shared_ptr<void> whole = base::allocate(bytes);
  auto* start = static_cast<std::byte*>(whole.get());
  std::int64_t done = itemsize(type.dtype);
  std::memcpy(start, scalar.get(), done);
  // Each copy doubles what is filled, up to a length that stays in the cache.
  constexpr std::int64_t longest_copy = 16 << 10;
  while (done < bytes) {
    const std::int64_t length = std::min({done, longest_copy, bytes - done});
    std::memcpy(start + done, start, length);
    done += length;
  }
  write(type, start);
  return whole;
}

ir::Value Rows::scattered_over(const TensorType& type, const ir::Buffer& scalar) const {
  const auto stored = [&](DType dtype, Shape shape, const ir::Buffer& data) {
    return std::make_shared<ir::Deferred>(TensorType{dtype, std::move(shape), type.device}, data);
  };
  Shape shape = type.shape;
  shape[0] = count;
  Shape column(shape.size(), 1);
  column[0] = count;
  return ir::make(
      ir::Scatter{0, false}, type,
      {ir::broadcast(stored(type.dtype, {}, scalar), type.shape),
       ir::broadcast(stored(int64, column, positions), shape), stored(type.dtype, shape, values)});
}

}  // namespace jacana::state
