#pragma once

#include "jit/kernel/scalar.hpp"
#include "jit/schedule/footprint.hpp"

namespace jacana::passes {

/// Stands for the local memory of the kernel that is being written.
inline constexpr SlotId local_slot = -1;

/// Where an inlined step finds one of its slots.
struct Home {
  /// A slot of the schedule that the new kernel joins, and how many bytes into it.
  SlotId slot = local_slot;
  ir::Scalar offset;
  /// If the steps of a loop are its lanes, the bytes from one lane's slice to the next.
  std::int64_t lane_bytes = 0;
  bool in_memory = true;
  /// The kernel writes that memory and touches it again, so barriers must order the accesses.
  bool ordered = false;
  /// What is stored is also kept in `registers`, where loads look first.
  bool forwards = false;
  std::map<Position, ir::Scalar> registers;
};

/// Writes one kernel out of the steps of a schedule. A kernel's instructions are recorded again with its
/// slots moved to their homes, and a matrix product or a routine becomes a call.
class Inliner {
 public:
  /// With `fixes_extents`, the steps' launch arguments become constants.
  explicit Inliner(bool fixes_extents) : fixes_extents_(fixes_extents) {}

  ir::ScalarBuilder& builder() { return builder_; }
  /// As an index value.
  ir::Scalar number(std::int64_t value);
  ir::Scalar argument(std::int64_t value);
  Home take_local(std::int64_t bytes);

  /// Opens the outermost loop, which threads share.
  ir::Scalar open_parallel_loop(ir::Op kind, std::int64_t extent);
  /// Opens loops that the steps then use in place of their own `lane_extents`.
  void open_shared_loops(const Shape& extents);

  /// In the steps that are added from now on, only these lanes keep a `repeat` going.
  void repeat_only_for(ir::Scalar lanes) { repeating_ = lanes; }
  /// `homes` has an entry for each slot of the step.
  void add(const Step& step, const Footprint& footprint, std::map<SlotId, Home>& homes);
  /// The same for piece number `tile` of its parallel loop, each piece having this length.
  void add_piece(const Step& step, std::map<SlotId, Home>& homes, ir::Scalar tile, std::int64_t length);

  /// An access of a step that has a position, moved to another home.
  ir::Access moved(const Launch& launch, const Footprint& footprint, std::size_t access, const Home& home);
  /// The first element at a home.
  ir::Access first(const Home& home, ir::Storage storage) { return placed({.storage = storage}, home); }
  ir::Scalar load(const ir::Access& access, const Home& home);
  void store(const ir::Access& access, ir::Scalar value, ir::Op op = ir::Op::store);
  void copy(const Home& to, const Home& from, const ir::TensorType& type);

  /// Closes the shared loops.
  Launch finish(double cycles);

 private:
  class Replay;
  struct Range {
    ir::Scalar begin;
    ir::Scalar end;
    std::int64_t piece = 0;
  };

  int buffer_argument(SlotId slot);
  ir::Scalar address_of(const Home& home, ir::Scalar bytes = {});
  ir::Access placed(ir::Access access, const Home& home);
  void add(const Step& step, const Footprint& footprint, std::map<SlotId, Home>& homes, Range range);
  ir::Scalar adopt(Callee callee);
  void call(Callee callee, const ir::Scalars& table);

  bool fixes_extents_;
  ir::ScalarBuilder builder_;
  Launch launch_;
  ir::Scalars shared_counters_;
  ir::Scalar repeating_;
  /// The launch arguments of numbers and of slots.
  std::map<std::int64_t, std::int64_t> numbers_;
  std::map<SlotId, int> buffers_;
};

}  // namespace jacana::passes
