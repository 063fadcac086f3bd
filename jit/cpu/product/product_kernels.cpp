#include "jit/cpu/product/product_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "jit/base/first_use.hpp"
#include "jit/base/wide.hpp"
#include "jit/cpu/generate/compile.hpp"
#include "jit/kernel/element.hpp"

namespace jacana::cpu {
namespace {

using namespace ir;

constexpr int cache_line = 64;

/// Kernels for each instruction set and element size, compiled on first use. They are never destroyed, so
/// that other threads may still multiply at exit.
class KernelFamily {
 public:
  template <class Record>
  const CompiledKernel& get(const ProductKernels& target, Record record) {
    const CompiledKernel& compiled =
        base::made_on_first_use(members_[static_cast<int>(target.isa)][target.size / 8], [&] {
          ScalarBuilder builder;
          record(builder, target.size == 8 ? Storage::f64 : Storage::f32);
          return native::compile(builder.finish(), target.isa);
        });
    if (compiled.interpreted()) target.note_portable();
    return compiled;
  }

 private:
  std::array<std::array<std::atomic<const CompiledKernel*>, 2>, all_isas.size()> members_{};
};

Scalar argument(ScalarBuilder& b, int number) {
  return b.emit(Op::argument, Type::index, {}, {}, {}, number);
}

Scalar loop_over_range(ScalarBuilder& b) {
  const Scalar begin = b.emit(Op::range_begin, Type::index);
  return b.begin_loop(Op::loop, begin, b.emit(Op::range_end, Type::index));
}

std::int64_t address(const std::byte* pointer) { return std::bit_cast<std::int64_t>(pointer); }

template <class T>
T add_pair(T sum, T a, T b) {
  if constexpr (std::same_as<T, float>) {
    const auto half = [](float pair, int shift) {
      return std::bit_cast<float>((std::bit_cast<std::uint32_t>(pair) << shift) & 0xffff'0000);
    };
    for (const int shift : {0, 16}) sum = std::fma(half(a, shift), half(b, shift), sum);
  }
  return sum;
}

template <class T>
void portable_tile(const native::Tiles& tile) {
  constexpr int widest = native::vector_bytes(Isa::avx512) * native::most_tile_vectors(Isa::avx512);
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    std::array<T, widest / sizeof(T)> sums;  // NOLINT(*-member-init): most tiles need only a part of it.
    std::fill_n(sums.begin(), tile.columns, T{0});
    const std::byte* a = tile.a + (row * tile.a_row_stride);
    for (std::int64_t k = 0; k < tile.depth; ++k) {
      const T factor = *reinterpret_cast<const T*>(a + (k * tile.a_depth_stride));
      const auto* b = reinterpret_cast<const T*>(tile.b + (k * tile.b_depth_stride));
      if (tile.in_pairs) {
        for (std::int64_t j = 0; j < tile.columns; ++j) sums[j] = add_pair(sums[j], factor, b[j]);
      } else {
        for (std::int64_t j = 0; j < tile.columns; ++j) sums[j] = std::fma(factor, b[j], sums[j]);
      }
    }
    auto* c = reinterpret_cast<T*>(tile.c + (row * tile.c_row_stride));
    for (std::int64_t j = 0; j < tile.columns; ++j) c[j] = tile.adds ? sums[j] + c[j] : sums[j];
  }
}

template <class T>
void portable_tiles(native::Tiles* tiles) {
  for (; tiles->count > 0; --tiles->count) {
    portable_tile<T>(*tiles);
    tiles->b += tiles->b_tile_stride;
    tiles->c += tiles->columns * sizeof(T);
  }
}

/// The launch arguments of the kernels that pack.
namespace packing {
enum : std::uint8_t { source, target, line_stride, depth_stride, lines, width, panels, panel_size };
}

/// Takes `steps` elements of each line at a time, and its range counts those groups. The elements of a group
/// must be adjacent: the back end then transposes them in registers.
void record_packing(ScalarBuilder& b, Storage storage, int steps) {
  const Scalar width = argument(b, packing::width);
  const Scalar stride = argument(b, packing::line_stride);
  const Scalar panel = b.begin_loop(Op::loop, b.index(0), argument(b, packing::panels));
  const Scalar first = panel * width;
  const Scalar count = min(width, argument(b, packing::lines) - first);
  const Scalar line = b.begin_loop(Op::vector_loop, b.index(0), count);
  const Scalar k = loop_over_range(b) * steps;
  const Scalar from = ((first + line) * stride) + (k * argument(b, packing::depth_stride));
  Scalar to = (panel * argument(b, packing::panel_size)) + line + (k * width);
  for (int step = 0; step < steps; ++step, to = to + width) {
    const Scalar value = b.load({.buffer = packing::source,
                                 .storage = storage,
                                 .offset = from.id,
                                 .stride = stride.id,
                                 .displacement = step});
    b.store({.buffer = packing::target, .storage = storage, .offset = to.id, .constant_stride = 1}, value);
  }
  for (int loop = 0; loop < 3; ++loop) b.end_loop();
}

/// Reads an element of a source, or one of the product's own dtype.
Scalar load_converted(ScalarBuilder& b, Access access, Conversion conversion) {
  const auto [dtype, precision] = conversion;
  if (is_half(dtype)) access.storage = dtype == bfloat16 ? Storage::u16 : Storage::f16;
  const Scalar value = b.load(access);
  if (dtype == bfloat16) return bitcast(value << 16, Type::f32);
  return dtype == precision ? value : narrow({precision, value}).real;
}

/// Its range counts the depth.
void record_conversion(ScalarBuilder& b, Conversion conversion) {
  const Scalar k = loop_over_range(b);
  const Scalar line = b.begin_loop(Op::vector_loop, b.index(0), argument(b, packing::lines));
  const Scalar from = (k * argument(b, packing::depth_stride)) + line;
  const Scalar to = (k * argument(b, packing::width)) + line;
  b.store(
      {.buffer = packing::target, .offset = to.id, .constant_stride = 1},
      load_converted(b, {.buffer = packing::source, .offset = from.id, .constant_stride = 1}, conversion));
  b.end_loop();
  b.end_loop();
}

std::array<std::int64_t, 8> packing_arguments(const Lines& lines, std::int64_t width,
                                              const std::byte* panels) {
  return {address(lines.data),
          address(panels),
          lines.line_stride,
          lines.depth_stride,
          lines.count,
          width,
          (lines.count + width - 1) / width,
          lines.depth * width};
}

JACANA_WIDE void copy_to_panels(const Lines& lines, std::int64_t width, std::int64_t size,
                                std::byte* panels) {
  constexpr std::int64_t vector = 32;
  const std::int64_t row_bytes = lines.count * size;
  const std::int64_t panel_bytes = width * size;
  for (std::int64_t k = 0, depth = lines.depth; k < depth; ++k) {
    const std::byte* from = lines.data + (k * lines.depth_stride * size);
    std::byte* to = panels + (k * panel_bytes);
    for (std::int64_t first = 0; first < row_bytes; first += panel_bytes, to += depth * panel_bytes) {
      const std::int64_t bytes = std::min(panel_bytes, row_bytes - first);
      // A call of memcpy would take longer than a panel's row.
      std::int64_t done = 0;
      for (; done + vector <= bytes; done += vector) {
        using Vector __attribute__((vector_size(vector), aligned(1), may_alias)) = char;
        *reinterpret_cast<Vector*>(to + done) = *reinterpret_cast<const Vector*>(from + first + done);
      }
      if (done < bytes) std::memcpy(to + done, from + first + done, bytes - done);
    }
  }
}

/// The launch arguments of the kernels of dot products. Their range counts groups of long lines.
namespace dotting {
enum : std::uint8_t { many, few, c, many_stride, few_stride, c_many_stride, c_few_stride, depth };
}

void record_dots(ScalarBuilder& b, Storage storage, int group, int few, bool adds, Conversion conversion) {
  const Type type = register_type(storage);
  const Scalar first = loop_over_range(b) * group;
  Scalars sums(static_cast<std::size_t>(group) * few);
  for (Scalar& sum : sums) sum = b.cell(b.constant(type, 0));
  const Scalar k = b.begin_loop(Op::vector_loop, b.index(0), argument(b, dotting::depth));
  const auto load = [&](int buffer, Scalar line, int stride) {
    const Scalar offset = (line * argument(b, stride)) + k;
    return load_converted(b,
                          {.buffer = buffer, .storage = storage, .offset = offset.id, .constant_stride = 1},
                          buffer == dotting::many ? conversion : Conversion{});
  };
  for (int i = 0; i < group * few; ++i) {
    const int line = i / few;
    const Scalar left = load(dotting::many, first + line, dotting::many_stride);
    const Scalar right = load(dotting::few, b.index(i % few), dotting::few_stride);
    b.set(sums[i], fma(left, right, b.get(sums[i])));
  }
  b.end_loop();
  for (int i = 0; i < group * few; ++i) {
    const int line = i / few;
    const Scalar total = b.emit(Op::fold_lanes, type, b.get(sums[i]), {}, {}, static_cast<int>(Op::add));
    const Scalar offset = ((first + line) * argument(b, dotting::c_many_stride)) +
                          (argument(b, dotting::c_few_stride) * (i % few));
    const Access place{.buffer = dotting::c, .storage = storage, .offset = offset.id};
    adds ? b.accumulate(place, total) : b.store(place, total);
  }
  b.end_loop();
}

}  // namespace

void pack_adjacent(const Lines& lines, std::int64_t width, std::int64_t size, std::byte* panels) {
  copy_to_panels(lines, width, size, panels);
}

void ProductKernels::multiply(native::Tiles& tiles) const {
  if (isa != Isa::portable) {
    const auto generated = native::tile_function(isa, size, static_cast<int>(tiles.rows),
                                                 static_cast<int>(tiles.columns), tiles.in_pairs);
    if (generated != nullptr) return generated(&tiles);
  }
  note_portable();
  (size == 8 ? portable_tiles<double> : portable_tiles<float>)(&tiles);
}

void ProductKernels::pack(const Lines& lines, std::int64_t width, std::byte* panels) const {
  if (lines.line_stride == 1) {
    pack_adjacent(lines, width, size, panels);
    return;
  }
  const std::array arguments = packing_arguments(lines, width, panels);
  static std::array<KernelFamily, 2> families;
  const auto run = [&](int steps, std::int64_t begin, std::int64_t end) {
    const auto record = [&](ScalarBuilder& b, Storage storage) { record_packing(b, storage, steps); };
    if (begin < end) families[steps == 1 ? 0 : 1].get(*this, record).run(arguments.data(), begin, end);
  };
  const int steps = cache_line / size;
  const std::int64_t groups = lines.depth_stride == 1 ? lines.depth / steps : 0;
  run(steps, 0, groups);
  run(1, groups * steps, lines.depth);
}

void ProductKernels::convert(const Lines& lines, Conversion conversion, std::int64_t width,
                             std::byte* panel) const {
  static std::array<KernelFamily, Conversion::count> families;
  const auto record = [&](ScalarBuilder& b, Storage /*storage*/) { record_conversion(b, conversion); };
  families[conversion.number()]
      .get(*this, record)
      .run(packing_arguments(lines, width, panel).data(), 0, lines.depth);
}

void ProductKernels::dots(const Lines& many, const Lines& few, std::byte* c, std::int64_t many_stride,
                          std::int64_t few_stride, bool adds) const {
  static std::array<std::array<std::array<KernelFamily, 4>, dot_lines>, Conversion::count> families;
  const Conversion conversion = many.conversion();
  const std::array arguments = {address(many.data), address(few.data), address(c), many.line_stride,
                                few.line_stride,    many_stride,       few_stride, many.depth};
  const auto run = [&](int group, std::int64_t begin, std::int64_t end) {
    if (begin == end) return;
    const auto record = [&](ScalarBuilder& b, Storage storage) {
      record_dots(b, storage, group, static_cast<int>(few.count), adds, conversion);
    };
    families[conversion.number()][few.count - 1][(group == 1 ? 2 : 0) + (adds ? 1 : 0)]
        .get(*this, record)
        .run(arguments.data(), begin, end);
  };
  run(dot_lines, 0, many.count / dot_lines);
  run(1, many.count / dot_lines * dot_lines, many.count);
}

}  // namespace jacana::cpu
