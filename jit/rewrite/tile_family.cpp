#include "jit/rewrite/tile_family.hpp"

#include <algorithm>
#include <deque>
#include <ranges>

#include "jit/analysis/traits.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

constexpr std::int64_t least_seed_tiles = 4;
/// Small nodes join a family only this near to a large one. That keeps the search linear.
constexpr int farthest_small_node = 24;
constexpr std::size_t most_epilogue_nodes = 64;
/// An estimate in cycles, for each byte.
constexpr double cost_of_packing = 0.1;

class FamilySearch {
 public:
  FamilySearch(const Survey& survey, const std::vector<int>& owners, NodeId seed)
      : survey_(survey), graph_(survey.graph), owners_(owners), seed_(survey.graph[seed].type) {
    family_.seed = seed;
  }

  Family run(int last_axis, std::int64_t tile_bytes) {
    const Cut cut = cut_seed(last_axis, tile_bytes);
    if (cut.empty() || family_.tiles() < least_seed_tiles) return {};
    admit(family_.seed, cut_by_result(graph_, family_.seed, cut, family_.extents), 0);
    for (; !pending_.empty(); pending_.pop_front()) spread(pending_.front().first, pending_.front().second);
    trim();
    estimate();
    return std::move(family_);
  }

  Family epilogue(std::int64_t tile_bytes) {
    const Cut cut = cut_seed(seed_.rank() - 2, tile_bytes);
    if (cut.empty() || family_.tiles() < least_seed_tiles || family_.extents.back() % family_.length != 0)
      return {};
    std::map<NodeId, CutNode>& members = family_.members;
    members.emplace(family_.seed, *cut_by_result(graph_, family_.seed, cut, family_.extents));
    const auto& first = survey_.readers[family_.seed];
    std::set<std::pair<NodeId, std::size_t>> unread(first.begin(), first.end());
    NodeId exit = family_.seed;
    for (NodeId id = exit;
         !unread.empty() && !survey_.is_output[id] && members.size() < most_epilogue_nodes;) {
      const std::size_t operand = unread.begin()->second;
      id = unread.begin()->first;
      const Node& node = graph_[id];
      if (!is_free(id) || !node.is<Elementwise, View, Reshape>() || node.type.size() != seed_.size()) break;
      const auto own =
          cut_by_operand(graph_, id, operand, members.at(node.inputs[operand]).result, family_.extents);
      if (!own) break;
      members.emplace(id, *own);
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        if (family_.passes_tiles(graph_, id, i)) unread.erase({id, i});
      }
      if (unread.empty() && node.is<Elementwise>() && node.type.bytes() <= graph_[exit].type.bytes())
        exit = id;
      unread.insert(survey_.readers[id].begin(), survey_.readers[id].end());
    }
    if (exit == family_.seed) return {};
    members.erase(members.upper_bound(exit), members.end());
    family_.exits = {exit};
    family_.gain = cost_of_trip_to_memory * static_cast<double>(seed_.bytes());
    return std::move(family_);
  }

 private:
  bool is_large(NodeId id) const { return 2 * graph_[id].type.size() > seed_.size(); }
  bool is_free(NodeId id) const { return owners_[id] < 0 && !family_.members.contains(id); }

  Cut cut_seed(int last_axis, std::int64_t tile_bytes) {
    constexpr std::int64_t few_lines = 64;
    constexpr std::int64_t many_lines = 512;
    const int rows = seed_.rank() - 2;
    // Each tile of a matrix packs the other operand again, which takes this many lines to repay.
    const std::int64_t depth = graph_[graph_[family_.seed].inputs[0]].type.shape.back();
    const std::int64_t least_lines = std::clamp(2 * depth, std::min(few_lines, tile_bytes >> 12), many_lines);
    Cut cut;
    std::int64_t bytes = seed_.bytes();
    for (int axis = 0; axis < seed_.rank() && bytes > tile_bytes; ++axis) {
      const std::int64_t extent = seed_.shape[axis];
      if (extent == 1 || (axis >= rows && axis != last_axis)) continue;
      bytes /= extent;
      const std::int64_t length = std::max(tile_bytes / bytes, axis < rows ? 1 : least_lines);
      if (2 * length > extent) break;
      cut.push_back({axis, 1});
      family_.extents.push_back(extent);
      family_.length = length;
      if (length > 1) break;
    }
    // Equal tiles need only one body.
    for (std::int64_t length = family_.length; !cut.empty() && length < 2 * family_.length; ++length) {
      if (family_.extents.back() % length != 0) continue;
      family_.length = length;
      break;
    }
    return cut;
  }

  void admit(NodeId id, std::optional<CutNode> cut, int distance) {
    if (!cut) return;
    if (has_all_digits(cut->result)) {
      pending_.emplace_back(id, is_large(id) ? 0 : distance);
    } else if (2 * partial_sums(id, cut->result) > seed_.bytes()) {
      return;
    }
    family_.members.emplace(id, std::move(*cut));
  }

  /// In bytes. Only the last digit is summed as the loop goes.
  std::int64_t partial_sums(NodeId id, const Cut& cut) const {
    std::int64_t bytes = graph_[id].type.bytes();
    for (std::size_t digit = 0; digit + 1 < cut.size(); ++digit) {
      if (cut[digit].axis < 0) bytes *= family_.extents[digit];
    }
    return bytes;
  }

  void spread(NodeId id, int distance) {
    const CutNode& own = family_.members.at(id);
    for (std::size_t i = 0; i < own.operands.size(); ++i) {
      const NodeId input = graph_[id].inputs[i];
      if (is_free(input) && is_large(input) && !survey_.is_formula(input) && has_all_digits(own.operands[i]))
        admit(input, cut_by_result(graph_, input, own.operands[i], family_.extents), 0);
    }
    if (distance >= farthest_small_node) return;
    for (const auto& [reader, operand] : survey_.readers[id]) {
      if (is_free(reader) && (!graph_[reader].is<Contract>() || is_large(reader) || is_large(id)))
        admit(reader, cut_by_operand(graph_, reader, operand, own.result, family_.extents), distance + 1);
    }
  }

  bool reads_large_tiles(NodeId id) const {
    for (std::size_t i = 0; i < graph_[id].inputs.size(); ++i) {
      if (family_.passes_tiles(graph_, id, i) && is_large(graph_[id].inputs[i])) return true;
    }
    return false;
  }

  /// Drops the members that would only hand on what is small anyway, and finds the exits.
  void trim() {
    std::vector<NodeId> ids;
    for (const auto& member : family_.members) ids.push_back(member.first);
    for (const NodeId id : std::views::reverse(ids)) {
      const auto takes_tiles = [&](const auto& use) {
        return family_.passes_tiles(graph_, use.first, use.second);
      };
      const bool shrinks =
          !graph_[id].is<View, Reshape>() && reads_large_tiles(id) && !survey_.is_formula(id);
      if (!shrinks && std::ranges::none_of(survey_.readers[id], takes_tiles)) {
        family_.members.erase(id);
      } else if (survey_.is_output[id] || !std::ranges::all_of(survey_.readers[id], takes_tiles)) {
        family_.exits.insert(id);
      }
    }
  }

  /// Untiled, a large tensor goes to memory and back at each product and each reduction.
  void estimate() {
    const auto bytes = static_cast<double>(seed_.bytes());
    double& gain = family_.gain;
    // What passes between the loop and the rest of the graph is copied, if a shorter tile follows the loop.
    const double copy = family_.extents.back() % family_.length == 0 ? 0 : cost_of_trip_to_memory;
    for (const auto& [id, cut] : family_.members) {
      const Node& node = graph_[id];
      if (node.is<Contract, Reduce>() && reads_large_tiles(id)) gain += cost_of_trip_to_memory * bytes;
      if (is_large(id) && family_.exits.contains(id))
        gain -= (cost_of_trip_to_memory + copy) * static_cast<double>(node.type.bytes());
      for (const NodeId input : node.inputs) {
        if (is_large(input) && !family_.members.contains(input) && !survey_.is_formula(input))
          gain -= copy * static_cast<double>(graph_[input].type.bytes());
      }
      // The bytes of a tensor that all tiles of a run share, times those tiles.
      const auto repeated = [&](NodeId tensor, const Cut& own) {
        if (own.back().axis >= 0) return 0.0;
        const std::int64_t runs = family_.extents.back() / family_.length;
        return static_cast<double>(partial_sums(tensor, own)) * static_cast<double>(runs);
      };
      gain -= cost_of_packing * repeated(id, cut.result);
      for (std::size_t i = 0; node.is<Contract>() && i < 2; ++i)
        gain -= cost_of_packing * repeated(node.inputs[i], cut.operands[i]);
    }
  }

  const Survey& survey_;
  const Graph& graph_;
  const std::vector<int>& owners_;
  const TensorType& seed_;
  Family family_;
  /// With the distance from a large member.
  std::deque<std::pair<NodeId, int>> pending_;
};

}  // namespace

Survey::Survey(const Graph& whole) : graph(whole), readers(whole.size()), is_output(whole.size()) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    Formula formula{node.type.size(), 0};
    if (node.is<Elementwise, View, Reshape>()) formula = {0, std::max(own_cost(graph, node), 1)};
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      readers[node.inputs[i]].emplace_back(id, i);
      if (formula.cost == 0) continue;
      const Formula& operand = formulas[node.inputs[i]];
      formula = {std::max(formula.largest_source, operand.largest_source),
                 std::min(formula.cost + operand.cost, most_formula_cost + 1)};
    }
    formulas.push_back(formula);
  }
  for (const NodeId output : graph.outputs) is_output[output] = true;
}

Family family_of(const Survey& survey, const std::vector<int>& owners, NodeId seed, int last_axis,
                 std::int64_t tile_bytes) {
  return FamilySearch(survey, owners, seed).run(last_axis, tile_bytes);
}

Family epilogue_of(const Survey& survey, const std::vector<int>& owners, NodeId seed,
                   std::int64_t tile_bytes) {
  return FamilySearch(survey, owners, seed).epilogue(tile_bytes);
}

}  // namespace jacana::passes
