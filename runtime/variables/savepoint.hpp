#pragma once

#include "runtime/variables/state.hpp"

namespace jacana::state {

/// When destroyed, rolls back what this thread has stored in slots since its construction, unless `keep` was
/// called. It is for a call that must change all or nothing, and that runs a user's function, which commits
/// as it goes.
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
    /// For a Variable, any rows go over the dense tensor in `data`.
    std::optional<Slot::Content> content;
  };
  /// Makes all the changes or none, after saving the old contents in the innermost savepoint. This thread
  /// must hold the slots.
  static void store(std::vector<Change> changes);

 private:
  /// Makes the contents for Variables dense, or throws and changes no slot.
  static void write_rows(std::span<Change> changes);

  /// So that taking a change back undoes no other thread's.
  Hold hold_;
  Savepoint* outer_;
  std::unordered_map<SlotPointer, std::optional<Slot::Content>> earlier_;
};

}  // namespace jacana::state
