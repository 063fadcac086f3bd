#include "jit/passes/sampler.hpp"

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

SampleId Sampler::request(NodeId node, int group, IndexMap index, bool flat) {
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

  const auto id = static_cast<SampleId>(fusion_.samples.size());
  for (std::uint64_t hash = hash_step(hash_step(KeyHash()(index.terms()), node), group);; ++hash) {
    const auto [found, added] = by_hash_.try_emplace(hash, id);
    if (added) break;
    const Sample& known = fusion_.samples[found];
    if (known.node == node && known.group == group && known.flat == flat && known.index == index)
      return found;
  }
  fusion_.samples.push_back({node, group, std::move(index), flat});
  by_node_[node].push_back(id);
  return id;
}

void Sampler::expand(SampleId id) {
  // A copy, because requests move the samples.
  Sample sample = fusion_.samples[id];
  sample.operands = operands_of(sample);
  fusion_.samples[id] = std::move(sample);
}

std::vector<SampleId> Sampler::operands_of(Sample& sample) {
  const Node& node = graph_[sample.node];
  if (const auto* concat = node.as<Concat>()) return pieces_of(sample, concat->axis, 0);
  if (const auto* pad = node.as<Pad>()) return pieces_of(sample, pad->axis, pad->start);
  if (const auto* reduce = node.as<Reduce>()) return terms_of(sample, *reduce);
  if (node.is<Gather>()) return {request(node.inputs[1], sample.group, sample.index)};
  std::vector<SampleId> operands;
  operands.reserve(node.inputs.size());
  for (const NodeId input : node.inputs)
    operands.push_back(request(input, sample.group, sample.index, sample.flat));
  return operands;
}

std::vector<SampleId> Sampler::pieces_of(Sample& sample, int axis, std::int64_t start) {
  const std::vector<NodeId>& pieces = graph_[sample.node].inputs;
  Shape& bounds = piece_bounds_[sample.node];
  if (bounds.empty()) {
    bounds = {start};
    for (const NodeId piece : pieces) bounds.push_back(bounds.back() + graph_[piece].type.shape[axis]);
  }
  const Interval range = sample.index.range(axis, fusion_.groups[sample.group].nest.extents);
  const auto ends = bounds.begin() + 1;
  sample.first_piece = static_cast<int>(std::upper_bound(ends, bounds.end(), range.low) - ends);
  sample.first_start = bounds[sample.first_piece];
  std::vector<SampleId> operands;
  for (int piece = sample.first_piece; piece < std::ssize(pieces); ++piece) {
    if (!range.meets(bounds[piece], bounds[piece + 1])) break;
    IndexMap index = sample.index;
    index.constant(axis) -= bounds[piece];
    operands.push_back(request(pieces[piece], sample.group, std::move(index)));
  }
  return operands;
}

std::vector<SampleId> Sampler::terms_of(const Sample& sample, const Reduce& reduce) {
  const std::vector<NodeId>& inputs = graph_[sample.node].inputs;
  std::vector<SampleId> operands;
  for (const IndexMap& index : unroll(sample.index, reduce.axes, graph_[inputs[0]].type.shape)) {
    for (const NodeId input : inputs) operands.push_back(request(input, sample.group, index));
  }
  return operands;
}

}  // namespace jacana::passes
