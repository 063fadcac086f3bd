#include <array>
#include <bit>
#include <cstring>
#include <random>

#include "jit/base/settings.hpp"
#include "jit/cpu/product/matrix_product.hpp"
#include "tests/jit/cpu/support.hpp"
#include "tests/support/catch.hpp"

namespace jacana::testing {
namespace {

using cpu::MatrixProduct;
using passes::Strided;
using std::int64_t;

struct Sliding {
  int64_t extent, size, stride, dilation, padding;
  bool is_flipped;

  int64_t count() const { return ((extent + (2 * padding) - 1 - ((size - 1) * dilation)) / stride) + 1; }
  /// In the image, or negative in the padding.
  int64_t position(int64_t element, int64_t window) const {
    const int64_t at = (element * dilation) + (window * stride) - padding;
    if (at < 0 || at >= extent) return -1;
    return is_flipped ? extent - 1 - at : at;
  }
};

Sliding any_sliding(std::mt19937& random) {
  const auto one_of = [&](std::initializer_list<int64_t> values) {
    return values.begin()[random() % values.size()];
  };
  while (true) {
    const Sliding axis{one_of({1, 2, 5, 8, 17, 35}), one_of({1, 2, 3, 5}),
                       one_of({1, 1, 2, 2, 3}),      one_of({1, 1, 4}),
                       one_of({0, 1, 2, 7}),         random() % 4 == 0};
    if (axis.extent + (2 * axis.padding) > (axis.size - 1) * axis.dilation) return axis;
  }
}

/// The windows of an image that fills its guarded memory, as a matrix with a column for each.
class Windows {
 public:
  Windows(DType dtype, std::mt19937& random)
      : dtype_(dtype),
        axes_{any_sliding(random), any_sliding(random)},
        shape_{std::array{1, 3, 20}[random() % 3], axes_[0].extent, axes_[1].extent},
        memory_(element_count(shape_) * itemsize(dtype), random() % 2 == 0) {
    for (int64_t i = 0; i < element_count(shape_); ++i) {
      const double wide = pixels_.emplace_back(static_cast<double>(random() % 7) - 3);
      const auto narrow = static_cast<float>(wide);
      const auto half = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(narrow) >> 16);
      const void* bytes = &half;
      if (dtype != bfloat16) bytes = dtype == float32 ? static_cast<const void*>(&narrow) : &wide;
      std::memcpy(memory_.data() + (i * itemsize(dtype)), bytes, itemsize(dtype));
    }
  }

  int64_t rows() const { return shape_[0] * axes_[0].size * axes_[1].size; }
  int64_t columns() const { return axes_[0].count() * axes_[1].count(); }
  const void* origin() const { return memory_.data() + (layout().origin.offset * itemsize(dtype_)); }

  double at(int64_t row, int64_t column) const {
    const auto& [down, across] = axes_;
    const int64_t y = down.position(row / across.size % down.size, column / across.count());
    const int64_t x = across.position(row % across.size, column % across.count());
    const int64_t channel = row / across.size / down.size;
    return y < 0 || x < 0 ? 0 : pixels_[(((channel * down.extent) + y) * across.extent) + x];
  }

  /// With strides, half precision is only read in place along adjacent elements.
  bool is_readable() const {
    const Strided matrix = layout();
    return dtype_ != bfloat16 || !matrix.has_strides() || matrix.stride(0) == 1 || matrix.stride(1) == 1;
  }

  MatrixProduct::Operand operand(bool is_transposed) const {
    Strided matrix = layout();
    if (is_transposed) std::swap(matrix.axes[0], matrix.axes[1]);
    MatrixProduct::Operand operand{{}, matrix.stride(0), matrix.stride(1)};
    if (!matrix.has_strides() || dtype_ == bfloat16) operand.layout = std::make_shared<const Strided>(matrix);
    return operand;
  }

 private:
  Strided layout() const {
    ir::IndexMap flip = ir::IndexMap::identity(3);
    ir::IndexMap slide(3, 5);
    slide.coefficient(0, 0) = 1;
    for (int axis = 1; const Sliding& own : axes_) {
      flip.coefficient(axis, axis) = own.is_flipped ? -1 : 1;
      flip.constant(axis) = own.is_flipped ? own.extent - 1 : 0;
      slide.coefficient(axis, axis) = own.dilation;
      slide.coefficient(axis, axis + 2) = own.stride;
      ++axis;
    }
    Strided image = Strided::dense(dtype_, shape_).viewed(shape_, flip).value();
    for (int axis = 1; const Sliding& own : axes_) {
      if (own.padding > 0)
        image = image.with_padding(axis, own.padding, own.extent + (2 * own.padding)).value();
      ++axis;
    }
    const Shape split = {shape_[0], axes_[0].size, axes_[1].size, axes_[0].count(), axes_[1].count()};
    return image.viewed(split, slide).value().reshaped({rows(), columns()}).value();
  }

  DType dtype_;
  std::array<Sliding, 2> axes_;
  Shape shape_;
  GuardedBuffer memory_;
  std::vector<double> pixels_;
};

template <class T>
void check_windows(DType dtype, std::mt19937& random) {
  const Windows windows(dtype, random);
  if (!windows.is_readable()) return;
  const bool is_left = random() % 2 == 0;
  const bool sums_windows = random() % 2 == 0;
  const int64_t depth = sums_windows ? windows.columns() : windows.rows();
  const int64_t lines = sums_windows ? windows.rows() : windows.columns();
  const int64_t others = std::array{1, 4, 9, 37}[random() % 4];
  std::vector<T> dense(others * depth);
  for (T& element : dense) element = static_cast<T>(random() % 5) - 2;
  std::vector<T> expected(lines * others);
  for (int64_t line = 0; line < lines; ++line) {
    for (int64_t k = 0; k < depth; ++k) {
      const auto element = static_cast<T>(sums_windows ? windows.at(line, k) : windows.at(k, line));
      for (int64_t other = 0; other < others; ++other)
        expected[is_left ? (line * others) + other : (other * lines) + line] +=
            element * dense[(other * depth) + k];
    }
  }

  MatrixProduct product{.dtype = dtype == float64 ? float64 : float32,
                        .rows = others,
                        .columns = lines,
                        .depth = depth,
                        .a = {{}, depth, 1},
                        .b = windows.operand(sums_windows)};
  if (is_left) {
    std::swap(product.rows, product.columns);
    product.a = windows.operand(!sums_windows);
    product.b = {{}, 1, depth};
  }
  std::vector<ir::Isa> isas = generated_isas();
  if (random() % 8 == 0 || isas.empty()) isas.push_back(ir::Isa::portable);
  for (const ir::Isa isa : isas) {
    CAPTURE(is_left, sums_windows, depth, lines, others, isa);
    const GuardedBuffer memory(expected.size() * sizeof(T), true);
    const T* c = reinterpret_cast<const T*>(memory.data());
    cpu::multiply(product, isa, is_left ? windows.origin() : dense.data(),
                  is_left ? dense.data() : windows.origin(), memory.data());
    REQUIRE(std::equal(expected.begin(), expected.end(), c));
  }
}

TEST_CASE("the product reads windows exactly, and nothing outside their image", "[product]") {
  std::mt19937 random(5);
  const int threads = base::thread_count();
  for (int round = 0; round < 450; ++round) {
    CAPTURE(round);
    base::set_thread_count(1 + (round % 2));
    if (round % 3 == 0) {
      check_windows<double>(float64, random);
    } else {
      check_windows<float>(round % 3 == 1 ? float32 : bfloat16, random);
    }
  }
  base::set_thread_count(threads);
}

}  // namespace
}  // namespace jacana::testing
