#include "jit/rewrite/cuts.hpp"

#include <algorithm>

namespace jacana::passes {
namespace {

using namespace ir;

bool cuts_axis(const Cut& cut, int axis) { return std::ranges::count(cut, axis, &DigitPlace::axis) > 0; }

/// What the digits leave of each axis. Nothing unless they lead their axes, in order.
std::optional<Shape> uncut_extents(Shape shape, const Cut& cut, const Shape& extents) {
  for (std::size_t digit = 0; digit < cut.size(); ++digit) {
    const auto [axis, inner] = cut[digit];
    if (axis < 0) continue;
    if (shape[axis] != extents[digit] * inner) return std::nullopt;
    shape[axis] = inner;
  }
  return shape;
}

std::optional<Cut> reshaped_cut(Cut cut, const Shape& from, const Shape& to, const Shape& extents) {
  const Shape old_strides = dense_strides(from);
  const Shape new_strides = dense_strides(to);
  for (auto& [axis, inner] : cut) {
    if (axis < 0) continue;
    const std::int64_t stride = old_strides[axis] * inner;
    axis = 0;
    while (new_strides[axis] > stride) ++axis;
    if (stride % new_strides[axis] != 0) return std::nullopt;
    inner = stride / new_strides[axis];
  }
  return uncut_extents(to, cut, extents) ? std::optional(cut) : std::nullopt;
}

std::optional<Cut> cut_behind_view(const Node& view, const Shape& source, const Cut& cut,
                                   const Shape& extents) {
  const IndexMap& map = view.as<View>()->map;
  Cut behind(cut.size());
  for (std::size_t digit = 0; digit < cut.size(); ++digit) {
    for (int axis = 0; axis < map.axes() && cut[digit].axis >= 0; ++axis) {
      const std::int64_t step = map.coefficient(axis, cut[digit].axis);
      if (step == 0) continue;
      if (step < 0 || behind[digit].axis >= 0) return std::nullopt;
      behind[digit] = {axis, step * cut[digit].inner};
    }
  }
  const std::optional<Shape> read = uncut_extents(view.type.shape, cut, extents);
  const std::optional<Shape> room = uncut_extents(source, behind, extents);
  if (!read || !room) return std::nullopt;
  for (int axis = 0; axis < map.axes(); ++axis) {
    if (!map.range(axis, *read).within(0, (*room)[axis])) return std::nullopt;
  }
  return behind;
}

/// Only a guess, which `cut_behind_view` must confirm.
Cut cut_through_view(const Node& view, const Cut& cut, const Shape& extents) {
  const IndexMap& map = view.as<View>()->map;
  Cut through(cut.size());
  for (std::size_t digit = 0; digit < cut.size(); ++digit) {
    const auto [axis, inner] = cut[digit];
    for (int variable = 0; variable < map.variables(); ++variable) {
      const std::int64_t step = map.coefficient(axis, variable);
      if (step > 0 && inner % step == 0 && view.type.shape[variable] % (inner / step * extents[digit]) == 0)
        through[digit] = {variable, inner / step};
    }
  }
  return through;
}

/// The cut with the digits of one axis moved to another, or dropped if that is -1.
Cut with_axis_moved(Cut cut, int from, int to) {
  for (DigitPlace& place : cut) {
    if (place.axis == from) place = to < 0 ? DigitPlace{} : DigitPlace{to, place.inner};
  }
  return cut;
}

/// The axis along which a node moves or combines elements, or -1.
int working_axis(const Node& node) {
  if (const auto* concat = node.as<Concat>()) return concat->axis;
  if (const auto* pad = node.as<Pad>()) return pad->axis;
  return node.is<Cumulative>() ? node.as<Cumulative>()->axis : -1;
}

}  // namespace

bool has_all_digits(const Cut& cut) { return !cuts_axis(cut, -1); }

Shape tile_shape(Shape shape, const Cut& cut, const Shape& extents, const Shape& lengths) {
  for (std::size_t digit = 0; digit < cut.size(); ++digit) {
    if (const int axis = cut[digit].axis; axis >= 0)
      shape[axis] = shape[axis] / extents[digit] * lengths[digit];
  }
  return shape;
}

std::optional<CutNode> cut_by_result(const Graph& graph, NodeId id, const Cut& cut, const Shape& extents) {
  const Node& node = graph[id];
  if (node.is<View, Reshape>()) {
    const Shape& source = graph[node.inputs[0]].type.shape;
    const std::optional<Cut> behind = node.is<View>() ? cut_behind_view(node, source, cut, extents)
                                                      : reshaped_cut(cut, node.type.shape, source, extents);
    return behind ? std::optional(CutNode{cut, {*behind}}) : std::nullopt;
  }
  if (node.is<Contract>()) {
    const int columns = node.type.rank() - 1;
    return CutNode{cut, {with_axis_moved(cut, columns, -1), with_axis_moved(cut, columns - 1, -1)}};
  }
  const int axis = working_axis(node);
  if (axis >= 0 ? cuts_axis(cut, axis) : !node.is<Elementwise, Reduce>()) return std::nullopt;
  return CutNode{cut, std::vector(node.inputs.size(), cut)};
}

std::optional<CutNode> cut_by_operand(const Graph& graph, NodeId id, std::size_t operand, const Cut& cut,
                                      const Shape& extents) {
  const Node& node = graph[id];
  if (node.type.size() == 0) return std::nullopt;
  if (node.is<Contract>()) {
    const int columns = node.type.rank() - 1;
    const int depth = operand == 0 ? columns : columns - 1;
    const int free = operand == 0 ? columns - 1 : columns;
    CutNode product{with_axis_moved(cut, depth, -1), {cut, cut}};
    product.operands[1 - operand] = with_axis_moved(with_axis_moved(cut, free, -1), depth, free);
    return product;
  }
  if (const auto* reduce = node.as<Reduce>()) {
    CutNode total{cut, std::vector(node.inputs.size(), cut)};
    for (const int axis : reduce->axes) total.result = with_axis_moved(total.result, axis, -1);
    const bool adds = (reduce->reducer == Reducer::sum || reduce->reducer == Reducer::dot) &&
                      (node.type.dtype == float32 || node.type.dtype == float64);
    return adds || total.result == cut ? std::optional(total) : std::nullopt;
  }
  std::optional<Cut> result = cut;
  if (node.is<View>()) result = cut_through_view(node, cut, extents);
  if (node.is<Reshape>())
    result = reshaped_cut(cut, graph[node.inputs[0]].type.shape, node.type.shape, extents);
  std::optional<CutNode> found = result ? cut_by_result(graph, id, *result, extents) : std::nullopt;
  return found && found->operands[operand] == cut ? found : std::nullopt;
}

}  // namespace jacana::passes
