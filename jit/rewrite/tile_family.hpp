#pragma once

#include <map>
#include <set>

#include "jit/rewrite/tiled_region.hpp"

// A *seed* is a product that is worth tiling. Its cut spreads to the nodes round it, which form a *family*.
// A member whose whole value something needs is an *exit*. The exits that do not wait for each other are
// computed together, by one region that holds all the members which they need.
namespace jacana::passes {

/// A mask or the like of up to this many instructions is computed in each tile that reads it.
constexpr int most_formula_cost = 32;
/// An estimate in cycles, for each byte.
constexpr double cost_of_trip_to_memory = 0.3;

/// The nodes that one seed's cut reaches.
struct Family {
  ir::NodeId seed = 0;
  Shape extents;
  std::int64_t length = 1;
  std::map<ir::NodeId, CutNode> members;
  std::set<ir::NodeId> exits;
  /// In cycles, if nothing is computed twice.
  double gain = 0;

  std::int64_t tiles() const { return element_count(extents) / length; }

  /// Whether a member hands this operand to another tile by tile.
  bool passes_tiles(const ir::Graph& graph, ir::NodeId reader, std::size_t operand) const {
    const auto to = members.find(reader);
    const auto from = members.find(graph[reader].inputs[operand]);
    return to != members.end() && from != members.end() && has_all_digits(from->second.result) &&
           from->second.result == to->second.operands[operand];
  }
};

/// What is known of the graph before any family is.
struct Survey {
  explicit Survey(const ir::Graph& whole);

  /// Whether it is a few steps from far smaller tensors, and so is better computed where it is read.
  bool is_formula(ir::NodeId id) const {
    return 8 * formulas[id].largest_source <= graph[id].type.size() && formulas[id].cost <= most_formula_cost;
  }

  struct Formula {
    std::int64_t largest_source = 0;
    int cost = 0;
  };

  const ir::Graph& graph;
  /// With the number of the operand.
  std::vector<std::vector<std::pair<ir::NodeId, std::size_t>>> readers;
  std::vector<bool> is_output;
  std::vector<Formula> formulas;
};

/// Grows the family of a seed, among the nodes whose entry in `owners` is negative.
/// Cuts the batch axes and then `last_axis`, which may be -1, but only until a tile is small enough.
Family family_of(const Survey& survey, const std::vector<int>& owners, ir::NodeId seed, int last_axis,
                 std::int64_t tile_bytes);

/// Takes only the elementwise work that follows the seed, up to the last node that all its readers need.
Family epilogue_of(const Survey& survey, const std::vector<int>& owners, ir::NodeId seed,
                   std::int64_t tile_bytes);

}  // namespace jacana::passes
