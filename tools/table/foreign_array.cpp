#include "tools/table/foreign_array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "jacana/creation.hpp"

namespace jacana::tools {
namespace {

bool is_dense(const ForeignArray& array) {
  std::int64_t expected = itemsize(array.dtype);
  for (std::size_t axis = array.shape.size(); axis-- > 0; expected *= array.shape[axis]) {
    if (array.shape[axis] != 1 && array.strides[axis] != expected) return false;
  }
  return !array.swapped;
}

template <std::size_t size>
void gather_line(const std::byte* from, std::int64_t stride, std::int64_t count, std::byte* to) {
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * size, from + i * stride, size);
}

std::byte* gather(const ForeignArray& array, std::size_t axis, const std::byte* from, std::byte* to) {
  if (axis + 1 < array.shape.size()) {
    for (std::int64_t i = 0; i < array.shape[axis]; ++i)
      to = gather(array, axis + 1, from + i * array.strides[axis], to);
    return to;
  }
  constexpr std::array lines = {gather_line<1>, gather_line<2>, gather_line<4>, gather_line<8>,
                                gather_line<16>};
  const std::int64_t count = array.shape.empty() ? 1 : array.shape.back();
  const std::int64_t size = itemsize(array.dtype);
  lines[std::countr_zero(static_cast<unsigned>(size))](from, array.shape.empty() ? 0 : array.strides.back(),
                                                       count, to);
  return to + count * size;
}

}  // namespace

bool ForeignArray::can_be_shared() const {
  return is_dense(*this) && reinterpret_cast<std::uintptr_t>(data) % itemsize(real_dtype(dtype)) == 0;
}

Tensor ForeignArray::copied() const {
  if (is_dense(*this)) return copy_from(data, shape, dtype);
  std::vector<std::byte> elements(element_count(shape) * itemsize(dtype));
  gather(*this, 0, data, elements.data());
  const std::int64_t part = itemsize(real_dtype(dtype));
  for (auto at = elements.begin(); swapped && at != elements.end(); at += part) std::reverse(at, at + part);
  return copy_from(elements.data(), shape, dtype);
}

Tensor on_device(const Tensor& x, const std::string& device, std::optional<bool> copy,
                 std::string_view operation) {
  Tensor placed = device.empty() ? x : x.to_device(device);
  if (copy != false || placed.device() == x.device()) return placed;
  throw ValueError(fmt::format("{}: an array on '{}' reaches '{}' only as a copy. Leave copy=False out.",
                               operation, x.device(), placed.device()));
}

std::uint8_t dlpack_code(DType dtype) {
  enum Code : std::uint8_t { integer = 0, natural = 1, real = 2, brain_float = 4, complex = 5, truth = 6 };
  if (is_integer(dtype)) return is_signed_integer(dtype) ? integer : natural;
  if (is_floating(dtype)) return dtype == bfloat16 ? brain_float : real;
  return dtype == bool_ ? truth : complex;
}

}  // namespace jacana::tools
