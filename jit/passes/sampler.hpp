#pragma once

#include <unordered_map>

#include "jit/ir/flat_map.hpp"
#include "jit/passes/fusion.hpp"

namespace jacana::passes {

/// Pushes indices from consumers to producers, through views and reshapes, and keeps each sample once.
class Sampler {
 public:
  Sampler(const ir::Graph& graph, Fusion& fusion) : graph_(graph), fusion_(fusion), by_node_(graph.size()) {}

  /// The sample for this element, which belongs to the first node behind `node` that is not a view.
  SampleId request(ir::NodeId node, int group, ir::IndexMap index, bool flat = false);
  /// Requests the operands from which a sample is computed.
  void expand(SampleId id);

  const std::vector<SampleId>& samples_of(ir::NodeId node) const { return by_node_[node]; }

 private:
  std::vector<SampleId> operands_of(Sample& sample);
  std::vector<SampleId> pieces_of(Sample& sample, int axis, std::int64_t start);
  std::vector<SampleId> terms_of(const Sample& sample, const ir::Reduce& reduce);

  const ir::Graph& graph_;
  Fusion& fusion_;
  std::vector<std::vector<SampleId>> by_node_;
  /// A sample whose hash is taken has the next that is free.
  ir::FlatMap<std::uint64_t, SampleId> by_hash_;
  /// For a `Concat` or `Pad`, where each of its inputs starts, and where the last ends.
  std::unordered_map<ir::NodeId, Shape> piece_bounds_;
};

/// `index` with every combination of positions on the given axes, in row-major order.
std::vector<ir::IndexMap> unroll(const ir::IndexMap& index, const std::vector<int>& axes, const Shape& shape);

}  // namespace jacana::passes
