#pragma once

#include "jit/graph/graph.hpp"

/// Which axes become loops and which are unrolled: the long axes fill the lanes, and the short ones sit in
/// registers, where seeds fold and small matrices multiply with no loop.
namespace jacana::passes {

/// The longest short axis. Short extents are written into a kernel; long ones are passed at launch.
inline constexpr std::int64_t longest_short_axis = 16;
/// The most elements that a kernel unrolls for one tensor.
inline constexpr std::int64_t most_unrolled = 256;

/// The axes that a kernel loops over to compute a tensor, outermost first. The last is the vector axis.
/// An axis among `counted` is unrolled even if it is a little long, since a seed then folds.
std::vector<int> loop_axes(const Shape& shape, std::uint64_t counted = 0);

/// Whether the axis is among these bits.
constexpr bool has_axis(std::uint64_t axes, int axis) { return axis < 64 && ((axes >> axis) & 1) != 0; }

/// The terms of each element of a reduction of this input.
std::int64_t reduced_count(const ir::Reduce& reduce, const Shape& input);

/// Whether a reduction of this input is unrolled into its consumer. Otherwise it gets a loop of its own.
bool is_unrolled(const ir::Reduce& reduce, const Shape& input);

/// Whether updates that differ only along this axis may go to the same element.
bool collides(const ir::Node& scatter, int axis);

}  // namespace jacana::passes
