#pragma once

#include <unordered_map>

#include "jit/base/flat_map.hpp"
#include "jit/schedule/fusion.hpp"

namespace jacana::passes {

/// Pushes indices from consumers to producers, through views and reshapes, and keeps each instance once.
class IndexPropagator {
 public:
  IndexPropagator(const ir::Graph& graph, Fusion& fusion)
      : graph_(graph), fusion_(fusion), by_node_(graph.size()) {}

  /// The instance for this element, which belongs to the first node behind `node` that is not a view.
  InstanceId request(ir::NodeId node, int group, ir::IndexMap index, bool flat = false);
  /// Requests the operands from which an instance is computed.
  void expand(InstanceId id);

  const std::vector<InstanceId>& instances_of(ir::NodeId node) const { return by_node_[node]; }

 private:
  std::vector<InstanceId> operands_of(Instance& instance);
  std::vector<InstanceId> pieces_of(Instance& instance, int axis, std::int64_t start);
  std::vector<InstanceId> terms_of(const Instance& instance, const ir::Reduce& reduce);

  const ir::Graph& graph_;
  Fusion& fusion_;
  std::vector<std::vector<InstanceId>> by_node_;
  /// An instance whose hash is taken has the next that is free.
  ir::FlatMap<std::uint64_t, InstanceId> by_hash_;
  /// For a `Concat` or `Pad`, where each of its inputs starts, and where the last ends.
  std::unordered_map<ir::NodeId, Shape> piece_bounds_;
};

/// `index` with every combination of positions on the given axes, in row-major order.
std::vector<ir::IndexMap> unroll(const ir::IndexMap& index, const std::vector<int>& axes, const Shape& shape);

}  // namespace jacana::passes
