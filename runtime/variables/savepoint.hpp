#pragma once

#include "runtime/variables/state.hpp"

namespace jacana::state {

/// Takes back what this thread stores in slots while it lives, unless it is told to keep that. It is for a
/// call that must change all or nothing, and that runs a user's function, which commits as it goes.
class Savepoint {
 public:
  Savepoint();
  Savepoint(const Savepoint&) = delete;
  Savepoint& operator=(const Savepoint&) = delete;
  ~Savepoint();

  /// An enclosing savepoint can still take the changes back.
  void keep();

  struct Change {
    const SlotPointer& slot;
    std::optional<Slot::Content> content;
  };
  /// Makes all the changes or none, with this thread's savepoints told first. It must hold the slots.
  static void store(std::vector<Change> changes);

 private:
  /// So that taking a change back undoes no other thread's.
  Hold hold_;
  Savepoint* outer_;
  std::unordered_map<SlotPointer, std::optional<Slot::Content>> earlier_;
};

}  // namespace jacana::state
