#pragma once

#include "jit/cpu/native/liveness.hpp"
#include "jit/cpu/native/program.hpp"

namespace jacana::native {

/// Physical registers of all banks are numbered in one sequence. A set of them is a word of bits.
struct RegisterFile {
  std::array<std::uint64_t, 3> allocatable{};
  /// A call leaves these as they are.
  std::uint64_t preserved = 0;
  /// A kernel must save these if it uses them, so it takes them last.
  std::uint64_t callee_saved = 0;
  int frame_pointer = 0;
  int pool_pointer = 0;
  int range_begin = 0;
  int range_end = 0;
};

constexpr std::uint64_t register_bit(int physical) { return std::uint64_t{1} << physical; }

/// Gives out physical registers while the steps are assembled in order, and writes the spills and reloads.
/// It evicts the value whose next use is furthest. A region ends with every value where it was at the start.
/// None of its code changes the flags.
class Allocator {
 public:
  static constexpr int register_count = 64;

  Allocator(const Program& program, const Liveness& liveness, const RegisterFile& file);
  virtual ~Allocator() = default;

  /// Pins the inputs that are in registers until `end_step`.
  void begin_step(std::int32_t position);
  void end_step();

  bool in_register(Reg reg) const { return places_[reg.id].physical != nowhere; }
  /// Whether this step is the last to need the register that holds `reg`.
  bool frees(Reg reg) const { return in_register(reg) && places_[reg.id].next_use == Liveness::dead; }

  int use(Reg reg);
  /// A copy of `reg` that the step may destroy.
  int temporary_copy(Reg reg);
  /// A register for the result, once the inputs have theirs.
  int define(Reg result);
  /// The same, holding the value of `source`.
  int define_from(Reg result, Reg source);
  /// Makes a register from `temporary_copy` the result.
  void define_in(Reg result, int temporary);

  /// Empties the registers that a call may change.
  void prepare_call();
  void enter_region();
  void leave_region();

  int frame_bytes() const { return frame_bytes_; }
  /// Those that the kernel has to save.
  std::uint64_t borrowed() const { return used_ & file_.callee_saved; }

 protected:
  static constexpr std::int8_t nowhere = -1;

  const Virtual& described(std::uint32_t id) const { return program_.virtuals[id]; }
  int physical_of(std::uint32_t id) const { return places_[id].physical; }
  /// In the frame, for a value that has no home.
  std::int32_t slot_of(std::uint32_t id) const { return places_[id].slot; }

  /// Copies a value into a register, from wherever it is.
  virtual void fetch(int physical, std::uint32_t id) = 0;
  /// Copies a value from its register to its slot.
  virtual void spill(std::uint32_t id) = 0;

 private:
  using Holders = std::array<std::uint32_t, register_count>;

  struct Place {
    std::int8_t physical = nowhere;
    std::int8_t previous = nowhere;  ///< For a variable, its register at the start of the region.
    bool saved = false;              ///< Memory holds the value.
    std::int32_t slot = -1;
    std::int32_t next_use = Liveness::dead;
  };

  struct Region {
    Holders holders{};
    std::uint64_t saved = 0;
    std::int32_t loop_end = -1;
  };

  /// What a loop wants: the values from outside that it reads, most wanted first, and registers of its own.
  struct Demand {
    std::vector<std::uint32_t> outer;
    std::array<int, 3> local{};
  };

  Bank bank(std::uint32_t id) const { return program_.virtuals[id].bank; }
  std::uint64_t allocatable(Bank bank) const { return file_.allocatable[static_cast<int>(bank)]; }
  int take_register(Bank bank, int wish = nowhere);
  int furthest_needed(std::uint64_t candidates) const;
  void hold(int physical, std::uint32_t id);
  void release(std::uint32_t id);
  void evict(int physical);
  int bind_result(Reg result, int physical);

  Demand measure_loop();
  void prepare_loop();
  void restore(const Region& region);

  const Program& program_;
  const Liveness& liveness_;
  RegisterFile file_;
  std::int32_t position_ = 0;
  std::vector<Place> places_;
  std::vector<std::int64_t> weights_;
  std::vector<Region> regions_ = {Region{}};
  Holders holders_{};
  std::uint64_t occupied_ = 0;
  std::uint64_t pinned_ = 0;
  std::uint64_t used_ = 0;
  std::array<std::vector<std::int32_t>, 2> free_slots_;  ///< Of 8 bytes, and of a vector.
  int frame_bytes_ = scratch_bytes;
};

}  // namespace jacana::native
