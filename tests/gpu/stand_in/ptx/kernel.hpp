#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tests/gpu/stand_in/memory.hpp"

namespace jacana::test_gpu {

inline constexpr unsigned warp_size = 32;
inline constexpr unsigned most_threads = 1024;
inline constexpr unsigned most_shared_bytes = 48 * 1024;

/// Constants lie in global memory. An address in a later space is an offset, and `window` makes it generic.
enum class Space : uint8_t { global, shared, local, param, generic };
inline constexpr int window_shift = 56;
constexpr uint64_t window(Space space) { return static_cast<uint64_t>(space) << window_shift; }

/// Where the shared memory that a launch asks for starts.
inline constexpr uint64_t dynamic_shared_address = 1 << 20;

/// The index of a register. Literals have registers too, so instructions know one kind of operand.
using Slot = uint32_t;
enum SpecialSlot : Slot { thread_slot, threads_slot, block_slot, blocks_slot, lane_slot, special_slots };

struct Warp;
struct Instruction;
using Handler = void (*)(Warp&, const Instruction&);

struct Instruction {
  Handler run;
  int64_t immediate = 0;           // An address's offset, a branch's target or a mode.
  std::array<Slot, 9> operands{};  // In the order of the text, so outputs come first.
  uint32_t position = 0;           // In the module's text.
  uint8_t outputs = 0;
  uint8_t count = 0;
  Space space = Space::generic;
};

struct Literal {
  Slot slot;
  uint64_t bits;
  bool wide;
};

struct Parameter {
  size_t offset;
  size_t size;
};

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  std::vector<Literal> literals;
  std::vector<Parameter> parameters;
  size_t slots = special_slots;
  size_t parameter_bytes = 0;
  size_t shared_bytes = 0;
  size_t local_bytes = 0;
  unsigned thread_limit = most_threads;
  bool has_barrier = false;
};

/// Decoded PTX, with its variables in the memory of one device.
struct Module {
  std::string text;
  std::vector<Kernel> kernels;
  std::vector<uint64_t> variables;
};

/// Fails with CUDA_ERROR_INVALID_PTX and the line at the first thing it does not know.
Module decode_module(std::string text, Memory& memory);

/// "line 12: add.s32 %r1, %r2, 1;"
std::string quote_line(std::string_view text, size_t position);

struct Launch {
  unsigned blocks;
  unsigned threads;
  size_t dynamic_shared_bytes;
  std::vector<std::byte> arguments;
};

/// The order of the blocks and of their warps depends on the seed.
void execute(const Module& module, const Kernel& kernel, const Launch& launch, Memory& memory, uint64_t seed);

}  // namespace jacana::test_gpu
