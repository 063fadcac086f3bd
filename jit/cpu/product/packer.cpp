#include "jit/cpu/product/packer.hpp"

#include <algorithm>
#include <memory>

#include "jit/base/per_thread.hpp"
#include "jit/base/scratch_pool.hpp"
#include "jit/base/wide.hpp"

namespace jacana::cpu {
namespace {

/// A generated loop converts the end of a row one element at a time.
constexpr std::int64_t least_converted_run = 128;

ProductWorkspace& thread_workspace() {
  if (base::ScratchPool* pool = base::ScratchPool::current())
    return *static_cast<ProductWorkspace*>(pool->workspace(sizeof(ProductWorkspace)));
  auto& instance = base::per_thread<std::unique_ptr<ProductWorkspace>>();
  if (!instance) instance = std::make_unique_for_overwrite<ProductWorkspace>();
  return *instance;
}

JACANA_WIDE void pair_rows(std::uint32_t* panel, std::int64_t width, std::int64_t depth) {
  for (std::int64_t k = 0; k < depth; k += 2) {
    const std::uint32_t* upper = panel + (k * width);
    const std::uint32_t* lower = k + 1 < depth ? upper + width : upper;
    const std::uint32_t kept = k + 1 < depth ? 0xffff : 0;
    std::uint32_t* pairs = panel + (k / 2 * width);
    for (std::int64_t j = 0; j < width; ++j) pairs[j] = upper[j] | ((lower[j] >> 16) & kept);
  }
}

JACANA_WIDE void pair_neighbours(std::uint32_t* row, std::int64_t depth) {
  constexpr int lanes = 8;
  if (depth % 2 != 0) row[depth] = 0;
  for (std::int64_t k = 0; k < depth; k += std::int64_t{2} * lanes) {
    std::array<std::uint32_t, lanes> pairs{};
    for (std::int64_t j = 0; j < lanes; ++j) pairs[j] = row[k + (2 * j)] | (row[k + (2 * j) + 1] >> 16);
    std::ranges::copy(pairs, row + (k / 2));
  }
}

}  // namespace

ProductWorkspace& Packer::workspace() {
  if (workspace_ == nullptr) {
    workspace_ = &thread_workspace();
    workspace_->places.clear();
  }
  return *workspace_;
}

Lines Packer::part(const Lines& lines, std::int64_t first, std::int64_t count, std::int64_t start,
                   std::int64_t depth) const {
  Lines result = lines;
  const std::int64_t bytes = lines.source == nullptr ? size() : itemsize(lines.source->layout->dtype);
  result.data += ((first * lines.line_stride) + (start * lines.depth_stride)) * bytes;
  result.count = std::min(count, lines.count - first);
  result.depth = std::min(depth, lines.depth - start);
  result.first_line += first;
  result.first_step += start;
  return result;
}

Lines Packer::simplified(const Lines& lines) const {
  if (lines.has_strides()) return lines;
  const passes::Strided& layout = *lines.source->layout;
  if (layout.padded_count > 0 || is_half(layout.precision)) return lines;
  std::int64_t offset = 0;
  const auto locate = [&](int axis, std::int64_t first, std::int64_t count) {
    const passes::StridedAxis& digits = layout.axes[axis];
    if ((first % digits.back().extent) + count > digits.back().extent) return false;
    for (auto digit = digits.rbegin(); digit != digits.rend(); first /= digit++->extent)
      offset += first % digit->extent * digit->step.offset;
    return true;
  };
  if (!locate(lines.line_axis, lines.first_line, lines.count) ||
      !locate(lines.depth_axis, lines.first_step, lines.depth))
    return lines;
  return {lines.data + (offset * size()), lines.count, lines.depth, layout.stride(lines.line_axis),
          layout.stride(lines.depth_axis)};
}

void Packer::pack(const Lines& lines, std::int64_t width, std::byte* panels) {
  if (lines.source == nullptr) return kernels_.pack(lines, width, panels);
  if (lies_across(lines)) return pack_across(lines, width, panels);
  const std::int64_t pitch = (lines.depth + 15) / 16 * 16;
  std::byte* rows = workspace().panel.data();
  for (std::int64_t first = 0; first < lines.count; first += width) {
    const Lines some = part(lines, first, width, 0, lines.depth);
    pack_across(some.transposed(), pitch, rows);
    kernels_.pack({rows, some.count, some.depth, pitch, 1}, width, panels + (first * lines.depth * size()));
  }
}

void Packer::pack_across(const Lines& lines, std::int64_t width, std::byte* panels) {
  const Conversion conversion = lines.conversion();
  if (lines.has_strides() && lines.count <= width && lines.count >= least_converted_run)
    return kernels_.convert(lines, conversion, width, panels);
  std::byte* raw = is_half(conversion.dtype) ? workspace().halves.data() : panels;
  if (lines.has_strides()) {
    pack_adjacent(lines, width, itemsize(conversion.dtype), raw);
  } else {
    gather(lines, width, raw, workspace().places);
  }
  if (!is_half(conversion.precision)) return;
  const std::int64_t elements = (lines.count + width - 1) / width * width * lines.depth;
  kernels_.convert({raw, elements, 1, 1, 0}, conversion, elements, panels);
}

void Packer::prefetch(const Lines& lines) {
  constexpr std::int64_t cache_line = 64;
  if (lines.source == nullptr || lines.depth_stride != 1) return;
  const std::int64_t size = itemsize(lines.conversion().dtype);
  for (std::int64_t line = 0; line < lines.count; ++line) {
    for (std::int64_t byte = 0; byte < lines.depth * size; byte += cache_line)
      __builtin_prefetch(lines.data + (line * lines.line_stride * size) + byte, 0, 2);
  }
}

void pair_panel(std::byte* panel, std::int64_t width, std::int64_t depth) {
  pair_rows(reinterpret_cast<std::uint32_t*>(panel), width, depth);
}

void pair_strip(std::byte* strip, std::int64_t rows, std::int64_t pitch, std::int64_t depth) {
  for (std::int64_t row = 0; row < rows; ++row)
    pair_neighbours(reinterpret_cast<std::uint32_t*>(strip) + (row * pitch), depth);
}

}  // namespace jacana::cpu
