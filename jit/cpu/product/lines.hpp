#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/analysis/strided.hpp"

namespace jacana::cpu {

/// An operand that must be copied before it is multiplied: it has another dtype, or strides do not describe
/// it.
struct Source {
  const passes::Strided* layout = nullptr;
  bool has_strides = true;
  /// The memory that may be read, whether or not it holds elements of the operand.
  const std::byte* begin = nullptr;
  const std::byte* end = nullptr;
};

/// As in `passes::Strided`. The default stands for none.
struct Conversion {
  DType dtype = float32;
  DType precision = float32;

  static constexpr int count = 5;
  int number() const {
    return !is_half(precision) ? 0 : (precision == bfloat16 ? 1 : 3) + (is_half(dtype) ? 0 : 1);
  }
};

/// Lines of equal depth: rows of the left operand, or columns of the right one. Strides are in elements.
struct Lines {
  /// Without strides, it is the origin of the whole matrix.
  const std::byte* data = nullptr;
  std::int64_t count = 0;
  std::int64_t depth = 0;
  std::int64_t line_stride = 0;
  std::int64_t depth_stride = 0;

  const Source* source = nullptr;
  /// The axes of the source's layout, and the position of the first element along them.
  int line_axis = 0;
  int depth_axis = 0;
  std::int64_t first_line = 0;
  std::int64_t first_step = 0;

  bool has_strides() const { return source == nullptr || source->has_strides; }
  Conversion conversion() const {
    return source == nullptr ? Conversion{} : Conversion{source->layout->dtype, source->layout->precision};
  }
  Lines transposed() const {
    return {data,   depth,      count,     depth_stride, line_stride,
            source, depth_axis, line_axis, first_step,   first_line};
  }
  bool operator==(const Lines&) const = default;
};

}  // namespace jacana::cpu
