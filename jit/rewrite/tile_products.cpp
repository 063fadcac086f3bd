#include "jit/rewrite/tile_products.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "jit/analysis/layout.hpp"
#include "jit/analysis/traits.hpp"
#include "jit/graph/effects.hpp"
#include "jit/kernel/element.hpp"
#include "jit/rewrite/family_region.hpp"
#include "jit/rewrite/rules.hpp"
#include "jit/rewrite/unused.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

/// A smaller result, in units of a core's cache, stays near enough whole.
constexpr std::int64_t least_seed_caches = 8;
constexpr std::int64_t least_epilogue_caches = 64;
/// The regions of a family hold each member at most this often, on average.
constexpr std::size_t most_repeats = 4;

// Estimates in cycles, for each byte.
constexpr double cost_of_multiply_add = 1.0 / 64;
constexpr double cost_of_instruction = 1.0 / 80;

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
        adopt(epilogue_of(survey_, owners_, id, tile_bytes_));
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
        Family family = family_of(survey_, owners_, id, last_axis, tile_bytes_);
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
          add_family_region(out, renamed, survey_, owners_, *stage.family, stage.members, stage.exits);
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
