#include "jit/schedule/index_propagation.hpp"

#include <algorithm>

namespace jacana::passes {

using namespace ir;

namespace {

/// Rewrites an index into a view as one into its input. False if that would need a division.
bool step_through(const Node& view, const Shape& input_shape, IndexMap& index, bool& flat) {
  const IndexMap& map = view.as<View>()->map;
  if (!flat) {
    index = map.after(index);
    return true;
  }
  const IndexMap position = map.flattened(input_shape);
  if (position.is_constant(0)) {
    index.set_constant(0, position.constant(0));
    return true;
  }
  if (!is_contiguous(map, view.type.shape, input_shape)) return false;
  index.constant(0) += position.constant(0);
  return true;
}

}  // namespace

std::vector<IndexMap> unroll(const IndexMap& index, const std::vector<int>& axes, const Shape& shape) {
  std::int64_t count = 1;
  for (const int axis : axes) count *= shape[axis];
  std::vector<IndexMap> indices(count, index);
  for (std::int64_t position = 0; position < count; ++position) {
    std::int64_t rest = position;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      indices[position].set_constant(*axis, rest % shape[*axis]);
      rest /= shape[*axis];
    }
  }
  return indices;
}

InstanceId IndexPropagator::request(NodeId node, int group, IndexMap index, bool flat) {
  const Shape& extents = fusion_.groups[group].nest.extents;
  for (;; node = graph_[node].inputs[0]) {
    const Node& current = graph_[node];
    const Shape& shape = current.type.shape;
    if (flat && shape.size() == 1) flat = false;
    if (IndexMap by_axis; flat && index.unflatten(shape, extents, by_axis)) {
      index = std::move(by_axis);
      flat = false;
    }
    for (int axis = 0; !flat && axis < index.axes(); ++axis) {
      if (shape[axis] == 1) index.set_constant(axis, 0);
    }
    if (current.is<Reshape>()) {
      if (!flat) index = index.flattened(shape);
      flat = true;
    } else if (!current.is<View>() ||
               !step_through(current, graph_[current.inputs[0]].type.shape, index, flat)) {
      break;
    }
  }

  const auto id = static_cast<InstanceId>(fusion_.instances.size());
  for (std::uint64_t hash = hash_step(hash_step(KeyHash()(index.terms()), node), group);; ++hash) {
    const auto [found, added] = by_hash_.try_emplace(hash, id);
    if (added) break;
    const Instance& known = fusion_.instances[found];
    if (known.node == node && known.group == group && known.flat == flat && known.index == index)
      return found;
  }
  fusion_.instances.push_back({node, group, std::move(index), flat});
  by_node_[node].push_back(id);
  return id;
}

void IndexPropagator::expand(InstanceId id) {
  // A copy, because requests move the instances.
  Instance instance = fusion_.instances[id];
  instance.operands = operands_of(instance);
  fusion_.instances[id] = std::move(instance);
}

std::vector<InstanceId> IndexPropagator::operands_of(Instance& instance) {
  const Node& node = graph_[instance.node];
  if (const auto* concat = node.as<Concat>()) return pieces_of(instance, concat->axis, 0);
  if (const auto* pad = node.as<Pad>()) return pieces_of(instance, pad->axis, pad->start);
  if (const auto* reduce = node.as<Reduce>()) return terms_of(instance, *reduce);
  if (node.is<Gather>()) return {request(node.inputs[1], instance.group, instance.index)};
  std::vector<InstanceId> operands;
  operands.reserve(node.inputs.size());
  for (const NodeId input : node.inputs)
    operands.push_back(request(input, instance.group, instance.index, instance.flat));
  return operands;
}

std::vector<InstanceId> IndexPropagator::pieces_of(Instance& instance, int axis, std::int64_t start) {
  const std::vector<NodeId>& pieces = graph_[instance.node].inputs;
  Shape& bounds = piece_bounds_[instance.node];
  if (bounds.empty()) {
    bounds = {start};
    for (const NodeId piece : pieces) bounds.push_back(bounds.back() + graph_[piece].type.shape[axis]);
  }
  const Interval range = instance.index.range(axis, fusion_.groups[instance.group].nest.extents);
  const auto ends = bounds.begin() + 1;
  instance.first_piece = static_cast<int>(std::upper_bound(ends, bounds.end(), range.low) - ends);
  instance.first_start = bounds[instance.first_piece];
  std::vector<InstanceId> operands;
  for (int piece = instance.first_piece; piece < std::ssize(pieces); ++piece) {
    if (!range.meets(bounds[piece], bounds[piece + 1])) break;
    IndexMap index = instance.index;
    index.constant(axis) -= bounds[piece];
    operands.push_back(request(pieces[piece], instance.group, std::move(index)));
  }
  return operands;
}

std::vector<InstanceId> IndexPropagator::terms_of(const Instance& instance, const Reduce& reduce) {
  const std::vector<NodeId>& inputs = graph_[instance.node].inputs;
  std::vector<InstanceId> operands;
  for (const IndexMap& index : unroll(instance.index, reduce.axes, graph_[inputs[0]].type.shape)) {
    for (const NodeId input : inputs) operands.push_back(request(input, instance.group, index));
  }
  return operands;
}

}  // namespace jacana::passes
