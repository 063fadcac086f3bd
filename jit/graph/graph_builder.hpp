#pragma once

#include "jit/base/flat_map.hpp"
#include "jit/graph/graph.hpp"

namespace jacana::passes {

/// The rewriter that all passes share. It grows a graph in which equal nodes are one, and no view reads a
/// view.
class GraphBuilder {
 public:
  ir::Graph& graph() { return graph_; }
  /// Valid until a node is added.
  const ir::Node& operator[](ir::NodeId id) const { return graph_[id]; }
  ir::TensorType type_of(ir::NodeId id) const { return graph_[id].type; }
  Shape shape_of(ir::NodeId id) const { return graph_[id].type.shape; }

  /// The node as it is.
  ir::NodeId add(ir::Node node);
  ir::NodeId filled(ir::Operation scalar, const ir::TensorType& type);
  ir::NodeId view(ir::NodeId input, const Shape& shape, ir::IndexMap map);
  ir::NodeId broadcast(ir::NodeId input, const Shape& shape);
  ir::NodeId swapped(ir::NodeId input, int axis, int other_axis);
  /// A view, if that needs no division. The input is not empty.
  ir::NodeId reshape(ir::NodeId input, const Shape& shape);
  /// Zeros round the input, up to this extent.
  ir::NodeId padded(ir::NodeId input, ir::Pad pad, std::int64_t extent);
  /// The operands have equal batch axes.
  ir::NodeId product(ir::NodeId left, ir::NodeId right, ir::Contract contract = {});

  /// The value of a node that is one constant throughout.
  std::optional<ir::Constant> constant_of(ir::NodeId id) const;
  /// False only if it is known not to.
  bool varies_along(ir::NodeId id, int axis) const;

  /// Passes each node of `source`, with its inputs renamed, to `rewrite`, which adds what stands for it and
  /// returns its id. The builder is then spent.
  template <class Rewrite>
  ir::Graph rewritten(const ir::Graph& source, Rewrite rewrite) {
    std::vector<ir::NodeId> renamed(source.size());
    for (ir::NodeId id = 0; id < source.size(); ++id) {
      ir::Node node = source[id];
      node.type.device = ir::Device::any;
      for (ir::NodeId& input : node.inputs) input = renamed[input];
      renamed[id] = rewrite(std::move(node));
    }
    for (const ir::NodeId output : source.outputs) graph_.outputs.push_back(renamed[output]);
    graph_.parameter_count = source.parameter_count;
    return std::move(graph_);
  }

 private:
  ir::Graph graph_;
  ir::FlatMap<ir::Key, ir::NodeId, ir::KeyHash> known_;
};

}  // namespace jacana::passes
