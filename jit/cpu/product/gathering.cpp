#include "jit/cpu/product/gathering.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include "jit/base/wide.hpp"

// Lines are taken a cache line's worth at a time. Those among them that are evenly spaced are loaded as
// vectors, with whatever lies in the place of the padding, and a mask then clears what does not belong.
namespace jacana::cpu {
namespace {

using passes::most_padded_axes;
using passes::Place;
using std::int32_t;
using std::int64_t;

constexpr int most_gathered_lanes = 16;

/// Fills in positions [begin, end) of the digits from this one on, which start at `base`.
int64_t fill_places(AxisPlaces& places, int64_t done, std::span<const passes::StridedDigit> digits,
                    Place base, int64_t begin, int64_t end) {
  const Place step = digits[0].step;
  int64_t inner = 1;
  for (const passes::StridedDigit& digit : digits.subspan(1)) inner *= digit.extent;
  int64_t index = begin == 0 ? 0 : begin / inner;
  base.add(step, index);
  for (; index * inner < end; ++index, base.add(step, 1)) {
    if (digits.size() > 1) {
      const int64_t start = index * inner;
      done = fill_places(places, done, digits.subspan(1), base, std::max<int64_t>(begin - start, 0),
                         std::min(end - start, inner));
      continue;
    }
    for (int i = 0; i < most_padded_axes; ++i) places.padded[i][done] = static_cast<int32_t>(base.padded[i]);
    places.offsets[done++] = base.offset;
  }
  return done;
}

template <class T, int Lanes>
struct VectorOf {
  using Type __attribute__((vector_size(Lanes * sizeof(T)))) = T;
};

/// Copies elements of an unsigned type `T`, two vectors at a time.
template <class T>
class Gatherer {
 public:
  Gatherer(const Lines& lines, int64_t width, const AxisPlaces& across, const AxisPlaces& depth)
      : lines_(lines), layout_(*lines.source->layout), width_(width), across_(across), depth_(depth) {}

  [[gnu::always_inline]] void run(T* panels) const {
    const int64_t spacing = layout_.stride(lines_.line_axis);
    for (int64_t first = 0, column = 0; first < lines_.count; first += lanes, column += lanes) {
      if (column >= width_) panels += std::exchange(column, 0) * lines_.depth;
      const int64_t last = std::min(first + lanes, lines_.count);
      for (int64_t start = first, end = 0; start < last; start = end) {
        end = start + 1;
        while (end < last && across_.offsets[end] - across_.offsets[end - 1] == spacing) ++end;
        const Run run{first, start - first, end - first, spacing};
        start == first ? copy<false>(run, panels + column) : copy<true>(run, panels + column);
      }
    }
  }

 private:
  static constexpr int64_t size = sizeof(T);
  static constexpr int lanes = std::min<int>(most_gathered_lanes, gathered_bytes / size);
  static constexpr int half = lanes / 2;
  using Vector = VectorOf<T, half>::Type;
  using Coordinates = VectorOf<std::uint32_t, half>::Type;
  using Signed = VectorOf<int32_t, half>::Type;

  /// Lanes [begin, end) of the lines from `first` on, which are evenly spaced.
  struct Run {
    int64_t first, begin, end, spacing;
  };

  template <bool Merges>
  [[gnu::always_inline]] void copy(const Run& run, T* target) const {
    constexpr auto each = std::make_integer_sequence<int, half>();
    if (run.spacing == 1) return copy<1, Merges>(run, target, each);
    if (run.spacing == 2) return copy<2, Merges>(run, target, each);
    copy<0, Merges>(run, target, each);
  }

  /// A `Spacing` of 0 stands for any. Unless it `Merges`, it clears the other lanes.
  template <int Spacing, bool Merges, int... Lane>
  [[gnu::always_inline]] void copy(const Run& run, T* target,
                                   std::integer_sequence<int, Lane...> /*each*/) const {
    // With this added, one signed comparison tests both ends of a coordinate's range.
    constexpr std::uint32_t bias = 0x8000'0000;
    constexpr std::uint32_t far_outside = 1 << 30;
    std::array<std::array<Coordinates, most_padded_axes>, 2> coordinates{};
    for (int part = 0; part < 2; ++part) {
      for (int i = 0; i < most_padded_axes; ++i) {
        std::memcpy(&coordinates[part][i], &across_.padded[i][run.first + (int64_t{part} * half)],
                    sizeof(Coordinates));
        coordinates[part][i] += static_cast<std::uint32_t>(bias + layout_.origin.padded[i]);
      }
      const Signed lane = Signed{Lane...} + (part * half);
      const Signed is_in_run =
          (lane >= static_cast<int32_t>(run.begin)) & (lane < static_cast<int32_t>(run.end));
      coordinates[part][0] = is_in_run ? coordinates[part][0] : Coordinates{} + far_outside;
    }
    const auto first_end = static_cast<int32_t>(bias + layout_.padded[0].extent);
    const auto second_end = static_cast<int32_t>(bias + layout_.padded[1].extent);
    const int64_t spacing = Spacing == 0 ? run.spacing : Spacing;
    // Addresses from which whole vectors can be read.
    const int64_t lowest =
        std::bit_cast<int64_t>(lines_.source->begin) - (std::min<int64_t>(0, spacing) * lanes * size);
    const int64_t highest =
        std::bit_cast<int64_t>(lines_.source->end) - (std::max<int64_t>(1, spacing) * lanes * size);
    const int64_t origin = std::bit_cast<int64_t>(lines_.data) +
                           ((across_.offsets[run.first + run.begin] - (run.begin * spacing)) * size);
    const AxisPlaces& depth = depth_;
    for (int64_t k = 0, count = depth.count, width = width_; k < count; ++k, target += width) {
      const int64_t address = origin + (depth.offsets[k] * size);
      const auto first = static_cast<std::uint32_t>(depth.padded[0][k]);
      const auto second = static_cast<std::uint32_t>(depth.padded[1][k]);
#pragma GCC unroll 2
      for (int64_t part = 0; part < 2; ++part) {
        const Signed belongs = (__builtin_convertvector(coordinates[part][0] + first, Signed) < first_end) &
                               (__builtin_convertvector(coordinates[part][1] + second, Signed) < second_end);
        const T* from = std::bit_cast<const T*>(address + (part * half * spacing * size));
        Vector value;
        if (address < lowest || address > highest) [[unlikely]] {
          value = Vector{(belongs[Lane] != 0 ? from[Lane * spacing] : T{0})...};
        } else if constexpr (Spacing == 0) {
          value = Vector{from[Lane * spacing]...};
        } else if constexpr (Spacing == 1) {
          std::memcpy(&value, from, sizeof value);
        } else {
          Vector upper;
          std::memcpy(&value, from, sizeof value);
          std::memcpy(&upper, from + half, sizeof value);
          value = __builtin_shufflevector(value, upper, (2 * Lane)...);
        }
        value &= __builtin_convertvector(belongs, Vector);
        if constexpr (Merges) {
          Vector earlier;
          std::memcpy(&earlier, target + (part * half), sizeof value);
          value |= earlier;
        }
        std::memcpy(target + (part * half), &value, sizeof value);
      }
    }
  }

  const Lines& lines_;
  const passes::Strided& layout_;
  int64_t width_;
  const AxisPlaces& across_;
  const AxisPlaces& depth_;
};

JACANA_WIDE void gather_any(const Lines& lines, int64_t width, void* panels, const AxisPlaces& across,
                            const AxisPlaces& depth) {
  using std::uint16_t, std::uint32_t, std::uint64_t;
  switch (itemsize(lines.source->layout->dtype)) {
    case 2: return Gatherer<uint16_t>(lines, width, across, depth).run(static_cast<uint16_t*>(panels));
    case 4: return Gatherer<uint32_t>(lines, width, across, depth).run(static_cast<uint32_t*>(panels));
    default: return Gatherer<uint64_t>(lines, width, across, depth).run(static_cast<uint64_t*>(panels));
  }
}

}  // namespace

void PlaceCache::clear() {
  uses_ = 0;
  for (AxisPlaces& entry : entries_) {
    entry.axis = nullptr;
    entry.last_use = 0;
  }
}

const AxisPlaces& PlaceCache::get(const passes::StridedAxis& axis, int64_t first, int64_t count) {
  auto* entry = std::ranges::find_if(entries_, [&](const AxisPlaces& known) {
    return known.axis == &axis && known.first == first && known.count == count;
  });
  if (entry == entries_.end()) {
    entry = std::ranges::min_element(entries_, {}, &AxisPlaces::last_use);
    entry->axis = &axis;
    entry->first = first;
    entry->count = fill_places(*entry, 0, axis, {}, first, first + count);
  }
  entry->last_use = ++uses_;
  return *entry;
}

bool lies_across(const Lines& lines) {
  if (lines.has_strides()) return lines.line_stride == 1 || lines.depth_stride != 1;
  // Elements per cycle, roughly.
  const auto speed = [&](int axis) {
    const passes::Strided& layout = *lines.source->layout;
    const std::int64_t spacing = layout.stride(axis);
    const std::int64_t run = std::min<std::int64_t>(layout.run_length(axis, spacing), most_gathered_lanes);
    return static_cast<double>(run) / (spacing == 1 ? 3 : spacing == 2 ? 5 : 16);
  };
  return speed(lines.line_axis) >= speed(lines.depth_axis);
}

void gather(const Lines& lines, std::int64_t width, std::byte* panels, PlaceCache& places) {
  const passes::Strided& layout = *lines.source->layout;
  const AxisPlaces& across = places.get(layout.axes[lines.line_axis], lines.first_line, lines.count);
  gather_any(lines, width, panels, across,
             places.get(layout.axes[lines.depth_axis], lines.first_step, lines.depth));
}

}  // namespace jacana::cpu
