#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "jit/ir/graph.hpp"

namespace jacana::passes {

/// Keeps diagonals diagonal.
///
/// A seed is a constant wherever two of its indices differ, and so is much of what is computed from it. Such
/// a node is rewritten to work on the diagonal alone, and to spread that out only at the end. So m per-sample
/// gradients cost one backward pass, and a product with a seed is no product.
class Diagonals {
 public:
  /// `emit` adds a node to `graph` in the usual way. Diagonals shorter than `shortest` are left alone.
  Diagonals(const ir::Graph& graph, std::function<ir::NodeId(ir::Node)> emit, std::int64_t shortest)
      : graph_(graph), emit_(std::move(emit)), shortest_(shortest) {}

  /// Adds a node that is equal to this one.
  ir::NodeId rewrite(ir::Node node);

 private:
  struct Diagonal {
    /// Where the indices on these two axes differ, the node is `outside`.
    int collapsed = 0;
    int kept = 0;
    ir::Constant outside;
    /// Its other elements, with extent 1 on the collapsed axis.
    ir::NodeId values = 0;
  };

  const Diagonal* find(ir::NodeId id) const;
  std::optional<int> ramp_axis(ir::NodeId id) const;
  std::optional<ir::Constant> outside_of(ir::NodeId id, const Diagonal& like) const;

  std::optional<ir::NodeId> seed(const ir::Node& node);
  std::optional<ir::NodeId> rearranged(const ir::Node& node, Diagonal input);
  std::optional<ir::NodeId> pointwise(ir::Node node, Diagonal like);
  std::optional<ir::NodeId> summed(const ir::Node& node, Diagonal input);
  ir::NodeId contracted(ir::Node node, int side, Diagonal input);
  ir::NodeId picked_by_diagonal(const ir::Node& node, int side, const Diagonal& input, int partner);

  ir::NodeId view(ir::NodeId input, Shape shape, ir::IndexMap map);
  ir::NodeId filled(const ir::Constant& constant, const ir::TensorType& type);
  /// The elements of a node whose indices on these axes are equal, with extent 1 on `collapsed`.
  ir::NodeId on_diagonal(ir::NodeId id, int collapsed, int kept);
  Diagonal with_collapsed(Diagonal diagonal, int axis);
  ir::NodeId spread(const Diagonal& diagonal);

  const ir::Graph& graph_;
  std::function<ir::NodeId(ir::Node)> emit_;
  std::int64_t shortest_;
  std::unordered_map<ir::NodeId, Diagonal> known_;
};

}  // namespace jacana::passes
