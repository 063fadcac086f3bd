#pragma once

#include <asmjit/x86.h>

#include "jit/cpu/x86/liveness.hpp"
#include "jit/cpu/x86/program.hpp"

namespace jacana::x86 {

/// Gives out physical registers while the steps are assembled in order, and writes the spills and reloads.
/// It evicts the value whose next use is furthest. A region ends with every value where it was at the start.
/// None of its code changes the flags.
class Allocator {
 public:
  /// General, vector and mask registers are numbered in one sequence.
  static constexpr int register_count = 56;

  Allocator(const Program& program, const Liveness& liveness, asmjit::x86::Assembler& assembler,
            const asmjit::x86::Gp& frame);

  /// Pins the inputs that are in registers until `end_step`.
  void begin_step(std::int32_t position);
  void end_step();

  bool in_register(Reg reg) const { return places_[reg.id].physical != nowhere; }
  /// Whether this step is the last to need the register that holds `reg`.
  bool frees(Reg reg) const { return in_register(reg) && places_[reg.id].next_use == Liveness::dead; }

  asmjit::x86::Reg use(Reg reg);
  /// Where a value lies that is not in a register.
  asmjit::x86::Mem memory(Reg reg) const;
  /// A copy of `reg` that the step may destroy.
  asmjit::x86::Reg temporary_copy(Reg reg);
  /// A register for the result, once the inputs have theirs.
  asmjit::x86::Reg define(Reg result);
  /// The same, holding the value of `source`.
  asmjit::x86::Reg define_from(Reg result, Reg source);
  /// Makes a vector from `temporary_copy` the result.
  void define_in(Reg result, const asmjit::x86::Reg& temporary);

  /// Empties the registers that a call may change.
  void prepare_call();
  void enter_region();
  void leave_region();

  int frame_bytes() const { return frame_bytes_; }
  bool has_used(const asmjit::x86::Gp& reg) const { return ((used_ >> reg.id()) & 1) != 0; }

 private:
  static constexpr std::int8_t nowhere = -1;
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
  std::uint64_t allocatable(Bank bank) const { return allocatable_[static_cast<int>(bank)]; }
  int take_register(Bank bank, int wish = nowhere);
  int furthest_needed(std::uint64_t candidates) const;
  void hold(int physical, std::uint32_t id);
  void release(std::uint32_t id);
  void evict(int physical);
  /// Copies a value into a register, from wherever it is.
  void fetch(int physical, std::uint32_t id);
  asmjit::x86::Reg bind_result(Reg result, int physical);

  Demand measure_loop();
  void prepare_loop();
  void restore(const Region& region);

  const Program& program_;
  const Liveness& liveness_;
  asmjit::x86::Assembler& assembler_;
  std::int32_t position_ = 0;
  std::vector<Place> places_;
  std::vector<std::int64_t> weights_;
  std::vector<Region> regions_ = {Region{}};
  Holders holders_{};
  std::array<std::uint64_t, 3> allocatable_{};
  std::uint64_t occupied_ = 0;
  std::uint64_t pinned_ = 0;
  std::uint64_t used_ = 0;
  std::array<std::vector<std::int32_t>, 2> free_slots_;  ///< Of 8 bytes, and of a vector.
  int frame_bytes_ = scratch_bytes;
};

}  // namespace jacana::x86
