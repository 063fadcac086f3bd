#include "tests/gpu/stand_in/ptx/decoder.hpp"

namespace jacana::test_gpu {
namespace {

struct Lifetime {
  size_t mentions = 0;
  size_t block = 0;
  bool brief = false;  // Written before it is read, and confined to that block.
  std::optional<Slot> slot;
};

std::vector<Lifetime> find_lifetimes(const Kernel& kernel, const std::vector<uint32_t>& block_starts) {
  std::vector<bool> starts(kernel.code.size() + 1);
  for (const uint32_t start : block_starts) starts[start] = true;
  std::vector<Lifetime> lifetimes(kernel.slots);
  size_t block = 0;
  for (size_t place = 0; place < kernel.code.size(); ++place) {
    if (starts[place]) ++block;
    const Instruction& instruction = kernel.code[place];
    for (size_t index = instruction.count; index-- > 0;) {  // Inputs first.
      Lifetime& lifetime = lifetimes[instruction.operands[index]];
      const bool first = lifetime.mentions++ == 0;
      lifetime.brief = first ? index < instruction.outputs : lifetime.brief && lifetime.block == block;
      lifetime.block = block;
    }
  }
  return lifetimes;
}

}  // namespace

void reuse_slots(Kernel& kernel, const std::vector<bool>& wide, const std::vector<uint32_t>& block_starts) {
  std::vector<Lifetime> lifetimes = find_lifetimes(kernel, block_starts);
  for (Slot slot = 0; slot < special_slots; ++slot) lifetimes[slot].slot = slot;
  kernel.slots = special_slots;
  for (Literal& literal : kernel.literals)
    literal.slot = lifetimes[literal.slot].slot.emplace(kernel.slots++);

  // Narrow and wide lanes overlap differently, and divergent lanes are in different blocks at once, so a slot
  // keeps to one width.
  std::vector<Slot> vacant[2];
  for (Instruction& instruction : kernel.code) {
    const auto names = instruction.operands;
    for (size_t index = 0; index < instruction.count; ++index) {
      Lifetime& lifetime = lifetimes[names[index]];
      std::vector<Slot>& pool = vacant[wide[names[index]]];
      if (!lifetime.slot && lifetime.brief && !pool.empty()) {
        lifetime.slot = pool.back();
        pool.pop_back();
      }
      if (!lifetime.slot) lifetime.slot = kernel.slots++;
      instruction.operands[index] = *lifetime.slot;
    }
    for (const Slot name : std::span(names).first(instruction.count)) {
      Lifetime& lifetime = lifetimes[name];
      if (--lifetime.mentions == 0 && lifetime.brief) vacant[wide[name]].push_back(*lifetime.slot);
    }
  }
}

}  // namespace jacana::test_gpu
