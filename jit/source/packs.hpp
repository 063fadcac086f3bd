#pragma once

#include <map>

#include "jit/kernel/kernel.hpp"

namespace jacana::cuda {

/// An instruction, in one of the lanes that a thread takes.
struct Occurrence {
  int lane = 0;
  ir::ValueId id = 0;

  auto operator<=>(const Occurrence&) const = default;
};

/// Loads or stores of neighbouring elements, in the order of memory, that one instruction of up to 16 bytes
/// can move if they turn out to be aligned.
using Pack = std::vector<Occurrence>;

/// For each occurrence that is in a pack, that pack. A thread takes `width` lanes.
std::map<Occurrence, Pack> find_packs(const ir::Kernel& kernel, int width);

}  // namespace jacana::cuda
