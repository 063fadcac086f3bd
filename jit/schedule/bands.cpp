// Forms bands: runs of kernels and products that each need only their own rows of what the others write.
#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "jit/schedule/schedule.hpp"

namespace jacana::passes {
namespace {

/// No tile touches more, however its members are linked.
constexpr std::int64_t most_tile_bytes = 8 << 20;
constexpr std::int64_t least_tiles = 6;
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
};

Candidate as_candidate(const Step& step) {
  if (const auto* launch = std::get_if<Launch>(&step))
    return {&step, launch->buffers, launch->parallel_extent};
  const auto* product = std::get_if<ProductStep>(&step);
  return product == nullptr ? Candidate{} : Candidate{&step, product->buffers, product->parallel_extent};
}

/// Grows a band. Its tile is kept as small as the members allow, and scaled up at the end.
class BandBuilder {
 public:
  bool orders(const Step& step) const { return traffic_.orders(step); }

  /// Adds the step if it fits.
  bool take(const Step& step) {
    const Candidate launch = as_candidate(step);
    const std::optional<Ratio> ratio = ratio_for(launch);
    if (!ratio) return false;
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

  /// `uses` counts, for each slot, the steps and the results that need it.
  std::optional<Band> finish(const std::vector<int>& uses, std::int64_t tile_bytes) const {
    std::int64_t scale = std::max<std::int64_t>(1, tile_bytes / std::max<std::int64_t>(1, touched_bytes()));
    // Whole vectors, for the members whose lanes run along the rows.
    constexpr std::int64_t widest_vector = 16;
    if (2 * scale >= widest_vector) scale = std::max(widest_vector, scale - (scale % widest_vector));
    Band band;
    std::map<SlotId, int> own_uses;
    for (std::size_t i = 0; i < members_.size(); ++i) {
      band.units.push_back(units_[i] * scale);
      band.tiles = std::max(band.tiles, ((members_[i].parallel_extent - 1) / band.units[i]) + 1);
      for (const SlotUse& use : members_[i].buffers) ++own_uses[use.slot];
    }
    std::int64_t reused_bytes = 0;
    for (const auto& [slot, bytes] : shares_) {
      if (own_uses[slot] > 1) reused_bytes += bytes * scale * band.tiles;
      if (bytes > 0 && own_uses[slot] == uses[slot]) band.scratch.push_back({slot, bytes * scale});
    }
    // What would stay in the cache anyway is no reason to keep a member from a better band.
    if (members_.size() < 2 || band.tiles < least_tiles || 2 * reused_bytes < tile_bytes) return std::nullopt;
    for (const Candidate& member : members_) {
      if (const auto* launch = std::get_if<Launch>(member.step)) {
        band.members.emplace_back(*launch);
      } else {
        band.members.emplace_back(std::get<ProductStep>(*member.step));
      }
    }
    return band;
  }

 private:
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
  for (const auto& verdict : schedule.index_checks) ++uses[verdict.first];
  for (const Step& step : schedule.steps) {
    for (const SlotUse& use : slots_of(step)) ++uses[use.slot];
  }
  return uses;
}

}  // namespace

void form_bands(Schedule& schedule, std::int64_t tile_bytes) {
  const auto is_large = [&](const Slot& slot) { return slot.bytes >= tile_bytes; };
  if (schedule.steps.size() < 2 || std::ranges::none_of(schedule.slots, is_large)) return;
  const std::vector<int> uses = count_uses(schedule);
  std::vector<Step> pending = std::exchange(schedule.steps, {});
  for (std::size_t first = 0; first < pending.size();) {
    // Each of the next steps joins the band, moves in front of it, or stays behind it.
    const std::size_t end = std::min(pending.size(), first + farthest_step);
    BandBuilder builder;
    Traffic stayed;
    std::vector<std::size_t> in_front;
    std::vector<std::size_t> behind;
    const bool started = builder.take(pending[first]);
    for (std::size_t i = first + 1; started && i < end; ++i) {
      const bool waits = stayed.orders(pending[i]);
      if (!waits && builder.take(pending[i])) continue;
      const bool stays = waits || builder.orders(pending[i]);
      (stays ? behind : in_front).push_back(i);
      if (stays) stayed.add(pending[i]);
    }
    std::optional<Band> band = builder.finish(uses, tile_bytes);
    if (!band) {
      schedule.steps.push_back(std::move(pending[first++]));
      continue;
    }
    for (const std::size_t i : in_front) schedule.steps.push_back(std::move(pending[i]));
    schedule.steps.emplace_back(std::move(*band));
    first = end;
    for (auto i = behind.rbegin(); i != behind.rend(); ++i) {
      if (--first != *i) pending[first] = std::move(pending[*i]);
    }
  }
}

}  // namespace jacana::passes
