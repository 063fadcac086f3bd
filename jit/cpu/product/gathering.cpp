#include "jit/cpu/product/gathering.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "jit/base/wide.hpp"

// Lines are taken a cache line's worth at a time. Those among them that are evenly spaced are loaded as one
// vector, with whatever lies in the place of the padding, and a mask then clears what does not belong.
namespace jacana::cpu {
namespace {

using passes::most_padded_axes;
using passes::Place;
using std::int32_t;
using std::int64_t;

void find_places(AxisPlaces& places, const passes::StridedAxis& axis, int64_t first, int64_t count) {
  if (places.axis == &axis && places.first == first && places.count == count) return;
  places.axis = &axis;
  places.first = first;
  places.count = count;
  const passes::StridedDigit& innermost = axis.back();
  for (int64_t done = 0; done < count;) {
    Place place;
    int64_t rest = first + done;
    for (auto digit = axis.rbegin(); digit != axis.rend(); rest /= digit++->extent)
      place.add(digit->step, rest % digit->extent);
    const int64_t end = std::min(count, done + innermost.extent - ((first + done) % innermost.extent));
    for (; done < end; ++done, place.add(innermost.step, 1)) {
      places.offsets[done] = place.offset;
      for (int i = 0; i < most_padded_axes; ++i)
        places.padded[i][done] = static_cast<int32_t>(place.padded[i]);
    }
  }
  for (int64_t i = count - 1; i >= 0; --i) {
    const bool goes_on = i + 1 < count && places.offsets[i + 1] - places.offsets[i] == innermost.step.offset;
    places.run_ends[i] = goes_on ? places.run_ends[i + 1] : static_cast<std::int16_t>(i + 1);
  }
}

/// Evenly spaced lines, in some lanes of a vector.
struct Run {
  static constexpr int most_lanes = 16;
  /// Coordinates are offset by this, so that one signed comparison tests both ends.
  static constexpr std::uint32_t bias = 0x8000'0000;

  /// Where lane 0 would read, at the depth whose offset is 0.
  std::int64_t address = 0;
  int64_t spacing = 0;
  alignas(64) std::array<std::array<std::uint32_t, most_lanes>, most_padded_axes> padded{};
  std::array<int32_t, most_padded_axes> ends{};
  const Source* source = nullptr;
};

template <class T>
constexpr int lanes_of = std::min<int>(Run::most_lanes, gathered_bytes / sizeof(T));

/// A `Spacing` of 0 stands for any. Unless it `Merges`, it clears the other lanes.
template <class T, int Spacing, bool Merges>
[[gnu::always_inline]] inline void copy_run(const Run& given, const AxisPlaces& depth, T* __restrict target,
                                            int64_t width) {
  constexpr int lanes = lanes_of<T>;
  const Run run = given;
  const int64_t spacing = Spacing == 0 ? run.spacing : Spacing;
  const auto size = static_cast<int64_t>(sizeof(T));
  const int64_t lowest =
      std::bit_cast<int64_t>(run.source->begin) - (std::min<int64_t>(0, spacing) * lanes * size);
  const int64_t highest =
      std::bit_cast<int64_t>(run.source->end) - (std::max<int64_t>(1, spacing) * lanes * size);
  const int64_t count = depth.count;
  for (int64_t k = 0; k < count; ++k, target += width) {
    const int64_t address = run.address + (depth.offsets[k] * size);
    const T* __restrict from = std::bit_cast<const T*>(address);
    const std::uint32_t first = depth.padded[0][k];
    const std::uint32_t second = depth.padded[1][k];
    const auto belongs = [&](int lane) -> int {
      return static_cast<int>(static_cast<int32_t>(run.padded[0][lane] + first) < run.ends[0]) &
             static_cast<int>(static_cast<int32_t>(run.padded[1][lane] + second) < run.ends[1]);
    };
    if (address < lowest || address > highest) [[unlikely]] {
#pragma GCC unroll 1
      for (int lane = 0; lane < lanes; ++lane)
        target[lane] = belongs(lane) != 0 ? from[lane * spacing] : Merges ? target[lane] : T{0};
      continue;
    }
#pragma GCC unroll 2
    for (int lane = 0; lane < lanes; ++lane)
      target[lane] = (from[lane * spacing] & static_cast<T>(-belongs(lane))) | (Merges ? target[lane] : T{0});
  }
}

template <class T, bool Merges>
[[gnu::always_inline]] inline void copy_run(const Run& run, const AxisPlaces& depth, T* target,
                                            int64_t width) {
  if (run.spacing == 1) return copy_run<T, 1, Merges>(run, depth, target, width);
  if (run.spacing == 2) return copy_run<T, 2, Merges>(run, depth, target, width);
  copy_run<T, 0, Merges>(run, depth, target, width);
}

template <class T>
[[gnu::always_inline]] inline void gather_as(const Lines& lines, int64_t width, std::byte* panels,
                                             const AxisPlaces& across, const AxisPlaces& depth) {
  const passes::Strided& layout = *lines.source->layout;
  Run run{.spacing = layout.stride(lines.line_axis), .source = lines.source};
  for (int i = 0; i < most_padded_axes; ++i)
    run.ends[i] = static_cast<int32_t>(Run::bias + layout.padded[i].extent);
  for (int64_t first = 0; first < lines.count; first += lanes_of<T>) {
    const int64_t last = std::min(first + lanes_of<T>, lines.count);
    T* target = reinterpret_cast<T*>(panels) + (first / width * width * lines.depth) + (first % width);
    for (int64_t start = first, end = 0; start < last; start = end) {
      end = std::min<int64_t>(across.run_ends[start], last);
      const int64_t offset = across.offsets[start] - ((start - first) * run.spacing);
      run.address = std::bit_cast<int64_t>(lines.data) + (offset * static_cast<int64_t>(sizeof(T)));
      // The other lanes get a coordinate that is far outside.
      run.padded[0].fill(std::uint32_t{1} << 30);
      for (int i = 0; i < most_padded_axes; ++i) {
        const auto origin = static_cast<std::uint32_t>(Run::bias + layout.origin.padded[i]);
        for (int64_t line = start; line < end; ++line)
          run.padded[i][line - first] = origin + across.padded[i][line];
      }
      start == first ? copy_run<T, false>(run, depth, target, width)
                     : copy_run<T, true>(run, depth, target, width);
    }
  }
}

JACANA_WIDE void gather_any(const Lines& lines, int64_t width, std::byte* panels, const AxisPlaces& across,
                            const AxisPlaces& depth) {
  switch (itemsize(lines.source->layout->dtype)) {
    case 2: return gather_as<std::uint16_t>(lines, width, panels, across, depth);
    case 4: return gather_as<std::uint32_t>(lines, width, panels, across, depth);
    default: return gather_as<std::uint64_t>(lines, width, panels, across, depth);
  }
}

}  // namespace

bool lies_across(const Lines& lines) {
  if (lines.has_strides()) return lines.line_stride == 1 || lines.depth_stride != 1;
  // Elements per cycle, roughly.
  const auto speed = [&](int axis) {
    const passes::Strided& layout = *lines.source->layout;
    const std::int64_t spacing = layout.stride(axis);
    const std::int64_t run = std::min<std::int64_t>(layout.run_length(axis, spacing), Run::most_lanes);
    return static_cast<double>(run) / (spacing == 1 ? 3 : spacing == 2 ? 5 : 16);
  };
  return speed(lines.line_axis) >= speed(lines.depth_axis);
}

void gather(const Lines& lines, std::int64_t width, std::byte* panels, std::array<AxisPlaces, 2>& places) {
  const passes::Strided& layout = *lines.source->layout;
  find_places(places[0], layout.axes[lines.line_axis], lines.first_line, lines.count);
  find_places(places[1], layout.axes[lines.depth_axis], lines.first_step, lines.depth);
  gather_any(lines, width, panels, places[0], places[1]);
}

}  // namespace jacana::cpu
