#include "jit/analysis/layout.hpp"

#include <algorithm>

namespace jacana::passes {
namespace {

using namespace ir;

constexpr std::int64_t longest_counted_axis = 64;
constexpr std::int64_t longest_transposed_row = 48;
/// Unrolling such an axis pays for its compile time only if this many iterations are left.
constexpr std::int64_t least_iterations_beside = 1024;

}  // namespace

std::vector<int> loop_axes(const Shape& shape, std::uint64_t counted) {
  const auto rank = static_cast<int>(shape.size());
  std::vector<int> loops;
  std::int64_t unrolled = 1;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] > longest_short_axis) {
      loops.push_back(axis);
    } else {
      unrolled *= shape[axis];
    }
  }
  // Behind several long axes, as in a batch of small images, lanes that follow memory beat so many copies.
  if (loops.size() > 1 && shape.back() >= 8 && (loops.back() >= 63 || counted >> (loops.back() + 1) == 0) &&
      dense_strides(shape)[loops.back()] > most_unrolled / 2) {
    for (int axis = loops.back() + 1; axis < rank; ++axis) {
      if (shape[axis] > 1) loops.push_back(axis);
      unrolled /= shape[axis];
    }
  }
  for (int axis = rank - 1; axis >= 0 && loops.size() > 1; --axis) {
    const std::int64_t wider = unrolled * shape[axis];
    const bool pays = has_axis(counted, axis) && shape[axis] <= longest_counted_axis &&
                      wider <= most_unrolled && element_count(shape) >= wider * least_iterations_beside;
    if (pays && std::erase(loops, axis) > 0) unrolled = wider;
  }
  // With no long axis, what is unrolled runs in one lane, so less of it pays.
  const std::int64_t limit = loops.empty() ? most_unrolled / 2 : most_unrolled;
  const auto roll = [&](int axis) {
    if (unrolled <= limit || shape[axis] == 1 || std::ranges::count(loops, axis) > 0) return;
    loops.push_back(axis);
    unrolled /= shape[axis];
  };
  if (rank > 0 && shape.back() >= 8) roll(rank - 1);
  for (int axis = 0; axis < rank; ++axis) roll(axis);
  // The copies of a small matrix, such as one for each head of attention, share nothing that would fold.
  const std::size_t before = loops.size();
  for (int axis = 0; axis + 2 < rank && unrolled >= most_unrolled / 2; ++axis) {
    if (shape[axis] == 1 || has_axis(counted, axis) || std::ranges::count(loops, axis) > 0) continue;
    loops.push_back(axis);
    unrolled /= shape[axis];
  }
  // Nor do their rows, where each element is a reduction that is unrolled itself.
  if (loops.size() > before && shape.back() == 1 && shape[rank - 2] >= 8 &&
      std::ranges::count(loops, rank - 2) == 0)
    loops.push_back(rank - 2);
  std::ranges::sort(loops);
  if (!loops.empty() && shape[loops.back()] < 8) {
    const auto longest = std::ranges::max_element(loops, {}, [&](int axis) { return shape[axis]; });
    std::rotate(longest, longest + 1, loops.end());
  }
  return loops;
}

std::int64_t reduced_count(const Reduce& reduce, const Shape& input) {
  std::int64_t count = 1;
  for (const int axis : reduce.axes) count *= input[axis];
  return count;
}

bool is_unrolled(const Reduce& reduce, const Shape& input) {
  const auto is_short = [&](int axis) {
    if (input[axis] <= longest_short_axis) return true;
    // Many rows of a few vectors each are better transposed than folded one by one.
    const bool is_minor = dense_strides(input)[axis] == 1;
    return is_minor && input[axis] <= longest_transposed_row &&
           element_count(input) >= input[axis] * least_iterations_beside;
  };
  return std::ranges::all_of(reduce.axes, is_short) && reduced_count(reduce, input) <= 64;
}

bool collides(const Node& scatter, int axis) {
  return axis == scatter.as<Scatter>()->axis || scatter.type.shape[axis] == 1;
}

}  // namespace jacana::passes
