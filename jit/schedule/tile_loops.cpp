#include "jit/schedule/tile_loops.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "jit/schedule/inliner.hpp"

namespace jacana::passes {
namespace {

/// No tile touches more, however its members are linked.
constexpr std::int64_t most_tile_bytes = 8 << 20;
constexpr std::int64_t least_tiles = 6;
/// What fits the second-level cache whole is cut into tiles this much smaller, for the first.
constexpr std::int64_t small_tile_ratio = 16;
/// Each piece of a product's rows reads all of the right operand. Up to the first size, that costs nothing.
/// Up to the second, it stays in the cache, and a few rows repay packing it.
constexpr std::int64_t most_free_operand_bytes = 32 << 10;
constexpr std::int64_t most_cached_operand_bytes = 128 << 10;
constexpr std::int64_t few_rows = 32;
/// A product that needs more rows than its neighbours' tiles have is cut only if its result fills the cache
/// this many times.
constexpr std::int64_t least_epilogue_caches = 16;
/// Bounds the search, which keeps it linear in the number of steps.
constexpr std::size_t farthest_step = 64;

/// What some steps do to slots, to tell whether another may pass them.
class Traffic {
 public:
  void add(const Step& step) {
    for (const SlotUse& use : slots_of(step)) (use.written ? written_ : read_).insert(use.slot);
  }
  bool orders(const SlotUse& use) const {
    return written_.contains(use.slot) || (use.written && read_.contains(use.slot));
  }
  bool orders(const Step& step) const {
    return std::ranges::any_of(slots_of(step), [&](const SlotUse& use) { return orders(use); });
  }

 private:
  std::set<SlotId> read_;
  std::set<SlotId> written_;
};

/// A step that can run in pieces.
struct Candidate {
  const Step* step = nullptr;
  std::span<const SlotUse> buffers;
  std::int64_t parallel_extent = 1;
  std::int64_t instructions = 0;
  double cycles = 0;
  /// A shorter piece would not repay reading what all pieces share.
  std::int64_t least_length = 1;
};

std::int64_t least_length(const ProductStep& product) {
  const std::int64_t shared = product.depth * product.type.shape.back() * itemsize(product.type.dtype);
  if (product.parallel_axis < product.type.rank() - 2 || shared <= most_free_operand_bytes) return 1;
  if (shared <= most_cached_operand_bytes) return few_rows;
  // Packing the operand again then costs about what the result's trip to memory would.
  return std::clamp<std::int64_t>(product.depth / 2, 256, 512);
}

Candidate as_candidate(const Step& step) {
  if (const auto* launch = std::get_if<Launch>(&step))
    return {&step, launch->buffers, launch->parallel_extent, std::ssize(launch->kernel.instructions),
            launch->cycles};
  const auto* product = std::get_if<ProductStep>(&step);
  return product == nullptr ? Candidate{} : Candidate{&step, product->buffers, product->parallel_extent,
                                                      0,     product->cycles,  least_length(*product)};
}

/// Which products a loop takes.
enum class Grain : std::uint8_t {
  finest,  ///< Those that any length suits.
  fine,    ///< Also those that need a few rows.
  coarse,  ///< It starts from one that the others have left. Its members may be tiled loops themselves.
};

/// Grows a loop over tiles. Its tile is kept as small as the members allow, and scaled up at the end.
class TiledLoop {
 public:
  TiledLoop(const Machine& machine, Grain grain)
      : machine_(machine), grain_(grain), room_(machine.largest_kernel) {}

  bool orders(const Step& step) const { return traffic_.orders(step); }

  /// Adds the step if it fits.
  bool take(const Step& step) {
    const Candidate launch = as_candidate(step);
    if (!suits(launch)) return false;
    const std::optional<Ratio> ratio = ratio_for(launch);
    if (!ratio || launch.instructions > room_) return false;
    room_ -= launch.instructions;
    for (std::int64_t& unit : units_) unit *= ratio->growth;
    for (auto& share : shares_) share.second *= ratio->growth;
    units_.push_back(ratio->unit);
    members_.push_back(launch);
    for (const SlotUse& use : launch.buffers) {
      const auto [entry, added] = shares_.try_emplace(use.slot, use.bytes_per_index * ratio->unit);
      if (entry->second != use.bytes_per_index * ratio->unit) entry->second = 0;
    }
    traffic_.add(step);
    return true;
  }

  /// Whether tiles that fit the cache would give a product too few rows.
  bool starves_product() const {
    for (std::size_t i = 0; i < members_.size() && grain_ == Grain::fine; ++i) {
      if (members_[i].least_length > units_[i] * fitting_scale(machine_.tile_bytes)) return true;
    }
    return false;
  }

  /// `uses` counts, for each slot, the steps and the results that need it.
  std::optional<Launch> finish(const std::vector<int>& uses) const {
    if (members_.size() < 2) return std::nullopt;
    std::optional<Launch> launch = with_tiles_of(machine_.tile_bytes, uses);
    // A product needs many rows to repay reading its other operand.
    const auto is_kernel = [](const Candidate& member) { return member.instructions > 0; };
    if (launch || !std::ranges::all_of(members_, is_kernel)) return launch;
    return with_tiles_of(machine_.tile_bytes / small_tile_ratio, uses);
  }

 private:
  bool suits(const Candidate& launch) const {
    if (grain_ != Grain::coarse) return launch.least_length <= (grain_ == Grain::fine ? few_rows : 1);
    if (launch.least_length == 1) return !members_.empty();
    return launch.parallel_extent >= least_tiles * launch.least_length &&
           launch.parallel_extent * launch.buffers.back().bytes_per_index >=
               least_epilogue_caches * machine_.tile_bytes;
  }

  std::int64_t fitting_scale(std::int64_t tile_bytes) const {
    return std::max<std::int64_t>(1, tile_bytes / std::max<std::int64_t>(1, touched_bytes()));
  }

  std::optional<Launch> with_tiles_of(std::int64_t tile_bytes, const std::vector<int>& uses) const {
    std::int64_t scale = fitting_scale(tile_bytes);
    for (std::size_t i = 0; i < members_.size(); ++i)
      scale = std::max(scale, (members_[i].least_length + units_[i] - 1) / units_[i]);
    // Whole vectors, for the members whose lanes run along the rows.
    constexpr std::int64_t widest_vector = 16;
    if (2 * scale >= widest_vector) scale = std::max(widest_vector, scale - (scale % widest_vector));
    std::int64_t tiles = 0;
    std::map<SlotId, int> own_uses;
    for (std::size_t i = 0; i < members_.size(); ++i) {
      tiles = std::max(tiles, ((members_[i].parallel_extent - 1) / (units_[i] * scale)) + 1);
      for (const SlotUse& use : members_[i].buffers) ++own_uses[use.slot];
    }
    std::int64_t reused_bytes = 0;
    std::map<SlotId, Slot> scratch;
    for (const auto& [slot, bytes] : shares_) {
      if (own_uses[slot] > 1) reused_bytes += bytes * scale * tiles;
      if (bytes > 0 && own_uses[slot] == uses[slot]) scratch[slot] = {bytes * scale};
    }
    // What would stay in the cache anyway is no reason to keep a member from a better loop.
    if (tiles < least_tiles || 2 * reused_bytes < tile_bytes || (grain_ == Grain::coarse && scratch.empty()))
      return std::nullopt;
    return write(tiles, scale, std::move(scratch));
  }

  /// Of the slots in `scratch`, each thread holds one tile.
  Launch write(std::int64_t tiles, std::int64_t scale, std::map<SlotId, Slot> scratch) const {
    std::vector<const Step*> steps;
    for (const Candidate& member : members_) steps.push_back(member.step);
    Inliner out(false);
    const Home local = out.take_local(plan_memory(steps, scratch));
    const ir::Scalar tile = out.open_parallel_loop(ir::Op::loop, tiles);
    std::map<SlotId, Home> homes;
    for (const auto& share : shares_)
      homes[share.first] = {.slot = share.first, .ordered = traffic_.orders(SlotUse{share.first})};
    // The kernels address whole tensors, so each is told of one whose current tile lies in local memory.
    for (const auto& [slot, place] : scratch) {
      homes[slot] = local;
      homes[slot].offset = out.argument(place.arena_offset) - (tile * out.argument(place.bytes));
    }
    double cycles = 0;
    for (std::size_t i = 0; i < members_.size(); ++i) {
      out.add_piece(*steps[i], homes, tile, units_[i] * scale);
      cycles += members_[i].cycles;
    }
    out.builder().end_loop();
    Launch launch = out.finish(cycles);
    for (SlotUse& use : launch.buffers) use.bytes_per_index = share_of(use.slot) * scale;
    return launch;
  }

  /// The newcomer's indices in a tile, once the tile has grown by this factor.
  struct Ratio {
    std::int64_t unit = 1;
    std::int64_t growth = 1;
  };

  std::int64_t share_of(SlotId slot) const {
    const auto entry = shares_.find(slot);
    return entry == shares_.end() ? 0 : entry->second;
  }

  std::int64_t touched_bytes() const {
    std::int64_t total = 0;
    for (const auto& share : shares_) total += share.second;
    return total;
  }

  std::optional<Ratio> ratio_for(const Candidate& launch) const {
    std::int64_t own_bytes = 0;
    for (const SlotUse& use : launch.buffers) own_bytes += use.bytes_per_index;
    if (launch.parallel_extent < least_tiles || own_bytes == 0 || own_bytes > most_tile_bytes)
      return std::nullopt;
    if (members_.empty()) return Ratio{};
    const auto is_shared = [&](const SlotUse& use) {
      return use.bytes_per_index > 0 && share_of(use.slot) > 0;
    };
    const auto link = std::ranges::find_if(launch.buffers, is_shared);
    if (link == launch.buffers.end()) return std::nullopt;
    const std::int64_t common = std::gcd(link->bytes_per_index, share_of(link->slot));
    const Ratio ratio{share_of(link->slot) / common, link->bytes_per_index / common};
    const auto stays_in_tile = [&](const SlotUse& use) {
      return !traffic_.orders(use) ||
             (is_shared(use) && use.bytes_per_index * ratio.unit == share_of(use.slot) * ratio.growth);
    };
    const bool fits = std::max(touched_bytes() * ratio.growth, own_bytes * ratio.unit) <= most_tile_bytes &&
                      launch.parallel_extent / ratio.unit >= least_tiles;
    return fits && std::ranges::all_of(launch.buffers, stays_in_tile) ? std::optional(ratio) : std::nullopt;
  }

  const Machine& machine_;
  Grain grain_;
  /// For more instructions.
  std::int64_t room_;
  std::vector<Candidate> members_;
  std::vector<std::int64_t> units_;
  /// The bytes of a slot that belong to one tile, or 0 if tiles do not keep to their own.
  std::map<SlotId, std::int64_t> shares_;
  Traffic traffic_;
};

std::vector<int> count_uses(const Schedule& schedule) {
  std::vector<int> uses(schedule.slots.size());
  std::fill_n(uses.begin(), schedule.parameter_count, 1);
  for (const SlotId output : schedule.outputs) ++uses[output];
  for (const auto& check : schedule.index_checks) ++uses[check.first];
  for (const Step& step : schedule.steps) {
    for (const SlotUse& use : slots_of(step)) ++uses[use.slot];
  }
  return uses;
}

void join_steps(Schedule& schedule, const Machine& machine, Grain grain) {
  const std::vector<int> uses = count_uses(schedule);
  std::vector<Step> pending = std::exchange(schedule.steps, {});
  for (std::size_t first = 0; first < pending.size();) {
    // Each of the next steps joins the loop, moves in front of it, or stays behind it.
    const std::size_t end = std::min(pending.size(), first + farthest_step);
    std::vector<std::size_t> in_front;
    std::vector<std::size_t> behind;
    const auto gather = [&](Grain own) {
      TiledLoop builder(machine, own);
      Traffic stayed;
      in_front.clear();
      behind.clear();
      const bool started = builder.take(pending[first]);
      for (std::size_t i = first + 1; started && i < end; ++i) {
        const bool waits = stayed.orders(pending[i]);
        if (!waits && builder.take(pending[i])) continue;
        const bool stays = waits || builder.orders(pending[i]);
        (stays ? behind : in_front).push_back(i);
        if (stays) stayed.add(pending[i]);
      }
      return builder;
    };
    const TiledLoop loop = gather(grain);
    std::optional<Launch> tiled = (loop.starves_product() ? gather(Grain::finest) : loop).finish(uses);
    if (!tiled) {
      schedule.steps.push_back(std::move(pending[first++]));
      continue;
    }
    for (const std::size_t i : in_front) schedule.steps.push_back(std::move(pending[i]));
    schedule.steps.emplace_back(std::move(*tiled));
    first = end;
    for (auto i = behind.rbegin(); i != behind.rend(); ++i) {
      if (--first != *i) pending[first] = std::move(pending[*i]);
    }
  }
}

}  // namespace

void tile_loops(Schedule& schedule, const Machine& machine) {
  const auto is_large = [&](const Slot& slot) { return slot.bytes >= machine.tile_bytes / small_tile_ratio; };
  if (schedule.steps.size() < 2 || std::ranges::none_of(schedule.slots, is_large)) return;
  join_steps(schedule, machine, Grain::fine);
  join_steps(schedule, machine, Grain::coarse);
}

}  // namespace jacana::passes
