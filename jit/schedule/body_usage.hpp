#pragma once

#include <set>

#include "jit/schedule/footprint.hpp"

namespace jacana::passes {

/// How the steps of a body use one of its slots.
struct Usage {
  /// An access, by its number in one of the steps.
  struct Site {
    std::size_t step = 0;
    std::size_t access = 0;
  };

  std::map<Position, Site> stores;
  std::set<Position> loads;
  /// Some have no position.
  bool other_stores = false;
  bool other_loads = false;
  /// `stores` writes every element exactly once, and nothing else writes any.
  bool covered = false;
  int writers = 0;
  std::size_t first_write = -1;
  /// One past the last step that reads it.
  std::size_t reads_end = 0;

  /// Whether each load finds its element among the stores to `source`.
  bool follows(const Usage& source) const;
  /// Whether it is written to memory and read back.
  bool reloaded() const { return writers > 0 && (other_loads || !loads.empty()) && !follows(*this); }
  bool ordered() const { return reloaded() || (writers > 1 && !covered); }
};

/// The body of a loop or a branch, whose kernels share loops of these extents.
struct BodyUsage {
  BodyUsage(const Schedule& body, const Shape& shared);

  const Schedule& schedule;
  std::vector<Footprint> footprints;
  std::vector<Usage> slots;

  const Usage& output(std::size_t position) const { return slots[schedule.outputs[position]]; }
};

}  // namespace jacana::passes
