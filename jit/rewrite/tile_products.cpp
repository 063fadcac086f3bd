#include "jit/rewrite/tile_products.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "jit/analysis/layout.hpp"
#include "jit/analysis/traits.hpp"
#include "jit/graph/effects.hpp"
#include "jit/kernel/element.hpp"
#include "jit/rewrite/rules.hpp"
#include "jit/rewrite/tiled_region.hpp"
#include "jit/rewrite/unused.hpp"

// A *seed* is a product that is worth tiling. Its cut spreads to the nodes round it, which form a *family*.
// A member whose whole value something needs is an *exit*. The exits that do not wait for each other are
// computed together, by one region that holds all the members which they need.
namespace jacana::passes {
namespace {

using namespace ir;

/// A smaller result, in units of a core's cache, stays near enough whole.
constexpr std::int64_t least_seed_caches = 8;
constexpr std::int64_t least_epilogue_caches = 64;
constexpr std::int64_t least_seed_tiles = 4;
/// Small nodes join a family only this near to a large one. That keeps the search linear.
constexpr int farthest_small_node = 24;
constexpr std::size_t most_epilogue_nodes = 64;
/// The regions of a family hold each member at most this often, on average.
constexpr std::size_t most_repeats = 4;
/// A mask or the like of up to this many instructions is computed in each tile that reads it.
constexpr int most_formula_cost = 32;

// Estimates in cycles, for each byte.
constexpr double cost_of_trip_to_memory = 0.3;
constexpr double cost_of_multiply_add = 1.0 / 64;
constexpr double cost_of_instruction = 1.0 / 80;
constexpr double cost_of_packing = 0.1;

bool is_seed(const Graph& graph, const Node& node, std::int64_t tile_bytes) {
  if (!node.is<Contract>() || node.type.bytes() < least_seed_caches * tile_bytes) return false;
  const std::int64_t depth = graph[node.inputs[0]].type.shape.back();
  return depth > 0 && 2 * depth <= std::min(node.type.shape.back(), node.type.shape[node.type.rank() - 2]);
}

/// The `tile` pass gives a product its epilogue, unless kernels unroll a short batch axis of the result.
bool needs_epilogue(const Node& node, std::int64_t tile_bytes) {
  const auto is_short = [](std::int64_t extent) { return extent > 1 && extent <= longest_short_axis; };
  return node.is<Contract>() && node.type.bytes() >= least_epilogue_caches * tile_bytes &&
         std::any_of(node.type.shape.begin(), node.type.shape.end() - 2, is_short);
}

/// The nodes that one seed's cut reaches.
struct Family {
  NodeId seed = 0;
  Shape extents;
  std::int64_t length = 1;
  std::map<NodeId, CutNode> members;
  std::set<NodeId> exits;
  /// In cycles, if nothing is computed twice.
  double gain = 0;

  std::int64_t tiles() const { return element_count(extents) / length; }

  /// Whether a member hands this operand to another tile by tile.
  bool passes_tiles(const Graph& graph, NodeId reader, std::size_t operand) const {
    const auto to = members.find(reader);
    const auto from = members.find(graph[reader].inputs[operand]);
    return to != members.end() && from != members.end() && has_all_digits(from->second.result) &&
           from->second.result == to->second.operands[operand];
  }
};

/// What is known of the graph before any family is.
struct Survey {
  explicit Survey(const Graph& whole) : graph(whole), readers(whole.size()), is_output(whole.size()) {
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

  /// Whether it is a few steps from far smaller tensors, and so is better computed where it is read.
  bool is_formula(NodeId id) const {
    return 8 * formulas[id].largest_source <= graph[id].type.size() && formulas[id].cost <= most_formula_cost;
  }

  struct Formula {
    std::int64_t largest_source = 0;
    int cost = 0;
  };

  const Graph& graph;
  /// With the number of the operand.
  std::vector<std::vector<std::pair<NodeId, std::size_t>>> readers;
  std::vector<bool> is_output;
  std::vector<Formula> formulas;
};

/// Grows the family of a seed, among the nodes that no other has taken.
class FamilySearch {
 public:
  FamilySearch(const Survey& survey, const std::vector<int>& owners, NodeId seed)
      : survey_(survey), graph_(survey.graph), owners_(owners), seed_(survey.graph[seed].type) {
    family_.seed = seed;
  }

  /// Cuts the batch axes and then `last_axis`, which may be -1, but only until a tile is small enough.
  Family run(int last_axis, std::int64_t tile_bytes) {
    const Cut cut = cut_seed(last_axis, tile_bytes);
    if (cut.empty() || family_.tiles() < least_seed_tiles) return {};
    admit(family_.seed, cut_by_result(graph_, family_.seed, cut, family_.extents), 0);
    for (; !pending_.empty(); pending_.pop_front()) spread(pending_.front().first, pending_.front().second);
    trim();
    estimate();
    return std::move(family_);
  }

  /// Takes only the elementwise work that follows the seed, up to the last node that all its readers need.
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

/// Copies the members that some exits need, and the formulas that those read, into a region.
class RegionWriter {
 public:
  RegionWriter(const Survey& survey, const std::vector<int>& owners, const Family& family,
               const std::set<NodeId>& members, const std::vector<NodeId>& exits)
      : survey_(survey), graph_(survey.graph), owners_(owners), family_(family) {
    for (const NodeId id : members)
      copies_[{id, family.members.at(id).result}] = copy(id, family.members.at(id));
    for (const NodeId id : exits)
      region_.graph.outputs.push_back(copies_.at({id, family.members.at(id).result}));
  }

  /// `renamed` has the nodes of `out` that stand for those of the graph.
  std::vector<NodeId> add_to(GraphBuilder& out, const std::vector<NodeId>& renamed) {
    std::vector<NodeId> operands;
    for (const auto& [id, step] : sources_) {
      IndexMap map(1, 1);
      map.coefficient(0, 0) = step;
      operands.push_back(step == 0 ? renamed[id]
                                   : out.view(renamed[id], {graph_[id].type.size() / step}, map));
    }
    return add_tiled(out, std::move(region_), operands);
  }

 private:
  NodeId append(Node node, Cut cut) {
    region_.graph.nodes.push_back(std::move(node));
    region_.cuts.push_back(std::move(cut));
    return region_.graph.size() - 1;
  }

  NodeId copy(NodeId id, const CutNode& cut) {
    Node node = graph_[id];
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      node.inputs[i] = tile_of(node.inputs[i], cut.operands[i]);
    return append(std::move(node), cut.result);
  }

  NodeId tile_of(NodeId id, const Cut& cut) {
    if (const auto known = copies_.find({id, cut}); known != copies_.end()) return known->second;
    ++depth_;
    const NodeId tile = copies_[{id, cut}] = first_tile_of(id, cut);
    --depth_;
    return tile;
  }

  NodeId first_tile_of(NodeId id, const Cut& cut) {
    const Node& node = graph_[id];
    if (node.is<Constant, Argument>() || (node.is<Iota>() && cut == Cut(cut.size())))
      return append(node, cut);
    if (node.is<Iota>()) return counted_tile(id, cut);
    // A product reads an operand in place through views, padding and a cast that widens it.
    const auto* elementwise = node.as<Elementwise>();
    const bool widens = elementwise != nullptr && elementwise->function->role == ScalarFunction::Role::cast &&
                        graph_[node.inputs[0]].type.bytes() < node.type.bytes();
    const bool is_cheap =
        node.is<View, Reshape, Pad>() || widens || is_scaling(node, cut) || survey_.is_formula(id);
    if (is_cheap && owners_[id] < 0 && depth_ <= most_formula_cost) {
      if (const std::optional<CutNode> parts = cut_by_result(graph_, id, cut, family_.extents))
        return copy(id, *parts);
    }
    return parameter(id, 0, node.type, cut);
  }

  /// Whether a node is one instruction away from one tensor, and each element lies in one tile.
  bool is_scaling(const Node& node, const Cut& cut) const {
    const auto holds_data = [&](NodeId input) { return !survey_.is_formula(input); };
    return node.is<Elementwise>() && has_all_digits(cut) && own_cost(graph_, node) <= 2 &&
           std::ranges::count_if(node.inputs, holds_data) == 1 && depth_ == 1;
  }

  NodeId parameter(NodeId id, std::int64_t step, const TensorType& type, const Cut& cut) {
    sources_.emplace_back(id, step);
    return append({Parameter{region_.graph.parameter_count++}, type}, cut);
  }

  /// A count is the start of each line, plus a count along the line. Only the starts need memory.
  NodeId counted_tile(NodeId id, const Cut& cut) {
    const TensorType& type = graph_[id].type;
    std::int64_t line = type.size();
    for (const DigitPlace& place : cut) line = place.axis < 0 ? line : place.inner;
    if (line == 1) return parameter(id, 0, type, cut);
    Cut by_line = cut;
    for (DigitPlace& place : by_line) place.inner /= line;
    const TensorType lines{type.dtype, {type.size() / line, line}};
    const auto along = [&](int axis, NodeId input) {
      IndexMap map(1, 2);
      map.coefficient(0, axis) = 1;
      return append({View{std::move(map)}, lines, {input}}, by_line);
    };
    const NodeId starts = along(0, parameter(id, line, {type.dtype, {lines.shape[0]}}, by_line));
    const NodeId steps = along(1, append({Iota{}, {type.dtype, {line}}}, Cut(cut.size())));
    return append({Reshape{}, type, {append({Elementwise{&tile_sum}, lines, {starts, steps}}, by_line)}},
                  cut);
  }

  const Survey& survey_;
  const Graph& graph_;
  const std::vector<int>& owners_;
  const Family& family_;
  TiledRegion region_{.extents = family_.extents, .length = family_.length};
  std::map<std::pair<NodeId, Cut>, NodeId> copies_;
  /// Of the calls of `tile_of`.
  int depth_ = 0;
  /// For each parameter, its node. If the step is positive, it takes only elements that far apart.
  std::vector<std::pair<NodeId, std::int64_t>> sources_;
};

class ProductTiler {
 public:
  ProductTiler(const Graph& graph, std::int64_t tile_bytes, bool in_loop)
      : graph_(graph),
        tile_bytes_(tile_bytes),
        in_loop_(in_loop),
        survey_(graph),
        owners_(graph.size(), -1) {}

  std::optional<Graph> run() {
    find_families();
    // Epilogues may take what the families that do not pay leave.
    plan();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (owners_[id] < 0 && needs_epilogue(graph_[id], tile_bytes_))
        adopt(FamilySearch(survey_, owners_, id).epilogue(tile_bytes_));
    }
    const std::vector<Stage> stages = plan();
    if (stages.empty()) return std::nullopt;
    return write(stages);
  }

 private:
  /// The exits of a family that are on one level, and the members that they need.
  struct Stage {
    const Family* family = nullptr;
    int level = 0;
    std::vector<NodeId> exits;
    std::set<NodeId> members;
  };

  void find_families() {
    std::vector<NodeId> seeds;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (is_seed(graph_, graph_[id], tile_bytes_)) seeds.push_back(id);
    }
    // Nearly everything is large beside a small seed, whose family would take in the greater ones.
    std::ranges::stable_sort(seeds, std::greater(), [&](NodeId id) { return graph_[id].type.bytes(); });
    std::vector<bool> tried(graph_.size());
    for (const NodeId id : seeds) {
      if (tried[id]) continue;
      const int rank = graph_[id].type.rank();
      Family best;
      for (const int last_axis : {rank - 2, rank - 1, -1}) {
        Family family = FamilySearch(survey_, owners_, id).run(last_axis, tile_bytes_);
        for (const auto& member : family.members) tried[member.first] = true;
        if (in_loop_ && keeps_large_tensor(family)) continue;
        // The smallest tiles come first, and are kept if they leave nothing large whole.
        if (family.gain > best.gain) best = std::move(family);
        if (best.gain > 0 && !keeps_large_tensor(best)) break;
      }
      adopt(std::move(best));
    }
  }

  void adopt(Family family) {
    if (family.gain <= 0) return;
    for (const auto& member : family.members) owners_[member.first] = static_cast<int>(families_.size());
    families_.push_back(std::move(family));
  }

  /// The stages of all the families that pay. The others are given up.
  std::vector<Stage> plan() {
    find_levels();
    std::vector<Stage> stages;
    for (Family& family : families_) {
      const std::vector<Stage> own = stages_of(family);
      stages.insert(stages.end(), own.begin(), own.end());
      if (!own.empty()) continue;
      for (const auto& member : family.members) owners_[member.first] = -1;
      family = {};
    }
    std::ranges::stable_sort(stages, {}, &Stage::level);
    return stages;
  }

  bool is_large_in(const Family& family, NodeId id) const {
    return 2 * graph_[id].type.size() > graph_[family.seed].type.size();
  }

  bool keeps_large_tensor(const Family& family) const {
    return std::ranges::any_of(family.exits, [&](NodeId id) { return is_large_in(family, id); });
  }

  bool reads_large_exit(const Stage& stage) const {
    const auto is_stored = [&](NodeId id) {
      return !stage.members.contains(id) && stage.family->exits.contains(id) &&
             is_large_in(*stage.family, id);
    };
    return std::ranges::any_of(stage.members,
                               [&](NodeId id) { return std::ranges::any_of(graph_[id].inputs, is_stored); });
  }

  /// A node's level counts the exits on its longest path from the parameters. So the members of one level can
  /// run together, after the other nodes of that level.
  void find_levels() {
    int ordered = 0;
    levels_.clear();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      int level = 0;
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        const int owner = owners_[node.inputs[i]];
        const bool leaves = owner >= 0 && !families_[owner].passes_tiles(graph_, id, i);
        level = std::max(level, levels_[node.inputs[i]] + (leaves ? 1 : 0));
      }
      if (node.is<Check>() || has_effect(node) || may_not_end(node))
        ordered = level = std::max(level, ordered);
      levels_.push_back(level);
    }
  }

  /// None if tiling would cost more than it saves.
  std::vector<Stage> stages_of(const Family& family) const {
    if (family.exits.empty()) return {};
    std::map<int, std::vector<NodeId>> exits;
    for (const NodeId id : family.exits) exits[levels_[id]].push_back(id);
    std::vector<Stage> stages;
    std::set<NodeId> computed;
    std::size_t room = most_repeats * family.members.size();
    double repeated = 0;
    int rereading = 0;
    for (const auto& [level, own] : exits) {
      const Stage& stage = stages.emplace_back(Stage{&family, level, own, members_for(family, level, own)});
      if (stage.members.size() > room) return {};
      room -= stage.members.size();
      // A large tensor that is stored and read back in several stages is better left whole.
      rereading += reads_large_exit(stage) ? 1 : 0;
      if (rereading > 1) return {};
      for (const NodeId id : stage.members) repeated += computed.insert(id).second ? 0 : cycles_of(id);
    }
    // Where the large tensors dwarf the operands, their memory is worth some time.
    const TensorType& seed = graph_[family.seed].type;
    const std::int64_t depth = graph_[graph_[family.seed].inputs[0]].type.shape.back();
    const bool saves_much = !keeps_large_tensor(family) &&
                            8 * depth <= std::min(seed.shape.back(), seed.shape[seed.rank() - 2]) &&
                            repeated <= 3 * family.gain;
    return repeated < family.gain || saves_much ? stages : std::vector<Stage>{};
  }

  std::set<NodeId> members_for(const Family& family, int level, std::vector<NodeId> pending) const {
    std::set<NodeId> members(pending.begin(), pending.end());
    while (!pending.empty()) {
      const NodeId id = pending.back();
      pending.pop_back();
      for (std::size_t i = 0; i < graph_[id].inputs.size(); ++i) {
        const NodeId input = graph_[id].inputs[i];
        const bool is_stored = levels_[input] < level && family.exits.contains(input);
        if (family.passes_tiles(graph_, id, i) && !is_stored && members.insert(input).second)
          pending.push_back(input);
      }
    }
    return members;
  }

  double cycles_of(NodeId id) const {
    const Node& node = graph_[id];
    const auto bytes = static_cast<double>(node.type.bytes());
    if (!node.is<Contract>()) return bytes * own_cost(graph_, node) * cost_of_instruction;
    return bytes * static_cast<double>(graph_[node.inputs[0]].type.shape.back()) * cost_of_multiply_add;
  }

  Graph write(const std::vector<Stage>& stages) const {
    std::vector<NodeId> order(graph_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](NodeId id) { return levels_[id]; });
    GraphBuilder out;
    std::vector<NodeId> renamed(graph_.size(), -1);
    auto next = order.begin();
    const auto add_up_to = [&](int level) {
      for (; next != order.end() && levels_[*next] <= level; ++next) {
        if (owners_[*next] >= 0) continue;
        Node node = graph_[*next];
        for (NodeId& input : node.inputs) input = renamed[input];
        renamed[*next] = out.add(std::move(node));
      }
    };
    for (const Stage& stage : stages) {
      add_up_to(stage.level);
      const std::vector<NodeId> results =
          RegionWriter(survey_, owners_, *stage.family, stage.members, stage.exits).add_to(out, renamed);
      for (std::size_t i = 0; i < results.size(); ++i) renamed[stage.exits[i]] = results[i];
    }
    add_up_to(graph_.size());
    for (const NodeId output : graph_.outputs) out.graph().outputs.push_back(renamed[output]);
    out.graph().parameter_count = graph_.parameter_count;
    return std::move(out.graph());
  }

  const Graph& graph_;
  std::int64_t tile_bytes_;
  bool in_loop_;
  Survey survey_;
  std::vector<Family> families_;
  /// For each node, its family or -1.
  std::vector<int> owners_;
  std::vector<int> levels_;
};

/// Derivative rules repeat work, which must not be tiled twice.
Graph merged(const Graph& graph) {
  GraphBuilder out;
  return out.rewritten(graph, [&](Node node) {
    const std::optional<NodeId> simpler = apply_rules(out, node);
    return simpler ? *simpler : out.add(std::move(node));
  });
}

/// Writes (aᵀ b)ᵀ as bᵀ a, which spares a pass over the sum of all the tiles.
Graph with_turned_products(const Graph& graph) {
  const Survey survey(graph);
  GraphBuilder out;
  NodeId id = -1;
  return out.rewritten(graph, [&](Node node) {
    const Node& old = graph[++id];
    if (!old.is<View>() || !graph[old.inputs[0]].is<Contract>() || survey.readers[old.inputs[0]].size() > 1 ||
        survey.is_output[old.inputs[0]])
      return out.add(std::move(node));
    const Node product = out[node.inputs[0]];
    const int columns = product.type.rank() - 1;
    const auto turned = [&](NodeId input) { return out.swapped(input, columns - 1, columns); };
    const NodeId view = out.view(node.inputs[0], node.type.shape, node.as<View>()->map);
    if (view != turned(node.inputs[0]) || !out[product.inputs[0]].is<View>()) return view;
    return out.product(turned(product.inputs[1]), turned(product.inputs[0]), *product.as<Contract>());
  });
}

}  // namespace

std::optional<Graph> tile_products(const Graph& graph, std::int64_t tile_bytes, bool in_loop) {
  if (std::ranges::none_of(graph.nodes, [&](const Node& node) {
        return is_seed(graph, node, tile_bytes) || needs_epilogue(node, tile_bytes);
      }))
    return std::nullopt;
  const Graph plain = without_unused(with_turned_products(without_unused(merged(graph))));
  return ProductTiler(plain, tile_bytes, in_loop).run();
}

}  // namespace jacana::passes
