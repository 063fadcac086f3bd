#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

/// Machine instructions on virtual registers: what lowering writes and the register allocator reads.
namespace jacana::native {

/// An instruction or a jump, as the back end numbers them. 0 is none.
using Id = std::uint32_t;

enum class Bank : std::uint8_t { general, vector, mask };

/// A virtual register, seen at some size. The id 0 is no register.
struct Reg {
  std::uint32_t id : 24 = 0;
  std::uint32_t size : 8 = 0;

  int bytes() const { return static_cast<int>(size); }
  /// The low part, or a wider register whose upper part is undefined.
  Reg as(int bytes) const { return {id, static_cast<std::uint8_t>(bytes)}; }
  explicit operator bool() const { return id != 0; }
  bool operator==(const Reg&) const = default;
};

/// Registers that hold their value on entry. The first two never move.
inline constexpr Reg frame_pointer{1, 8};
inline constexpr Reg pool_pointer{2, 8};
inline constexpr Reg range_begin{3, 8};
inline constexpr Reg range_end{4, 8};

/// The pool pointer points this far into the pool, so that one-byte displacements reach twice as much.
inline constexpr int pool_bias = 512;
/// The frame starts with this many bytes for lowering to use; spill slots follow.
inline constexpr int scratch_bytes = 320;
/// Among them are the two operands of a call, three registers that it saves, and the cycles until a poll.
inline constexpr int call_area = 256;
inline constexpr int poll_countdown = call_area + 40;

struct Address {
  Reg base;
  Reg index;
  std::int32_t displacement = 0;
  std::uint8_t shift = 0;
  std::uint8_t bytes = 0;

  Address sized(int size) const {
    return {base, index, displacement, shift, static_cast<std::uint8_t>(size)};
  }
};

inline Address scratch(int offset) { return {.base = frame_pointer, .displacement = offset}; }

enum class Kind : std::uint8_t {
  instruction,
  copy,
  gather,  ///< Destroys its mask, so it works on a copy.
  divide,  ///< Unsigned, on general registers.
  call,    ///< To the host, which may make the kernel return false.
  // These jump on the flags of the step before. Their `id` is the jump.
  loop_begin,  ///< Jumps past the loop, if it has an `id`.
  loop_end,    ///< Jumps back.
  rare_begin,  ///< Jumps to the region, which lies out of line.
  rare_end,
  give_up,  ///< Jumps to an exit that returns false.
};

/// All but the last two are x86's.
enum Trait : std::uint8_t {
  folds = 1,        ///< The last of a, b and c may be in memory.
  commutes = 2,     ///< The first two inputs may swap, counting `tied` first.
  one_lane = 4,     ///< Reads one element of its memory operand.
  maskable = 8,     ///< Lanewise, so a select may become its mask.
  zeroing = 16,     ///< Lanes outside the mask become zero.
  fused = 32,       ///< The 132 form of a * b + c. The allocator picks the form and the tied input.
  brief_loop = 64,  ///< Runs too few times to be worth loading registers for.
  in_line = 128     ///< On both ends of a region that is not rare after all. Its jump skips it.
};

inline constexpr std::int32_t no_immediate = std::numeric_limits<std::int32_t>::min();

/// Its operands are `result, a, b, c, address, immediate`. With no result, an address is written, and first.
struct Step {
  Id id = 0;
  Reg a;
  Reg b;
  Reg c;
  Reg tied;  ///< What the result's register must hold beforehand.
  Reg mask;
  Address address;
  std::int32_t immediate = no_immediate;
  std::uint8_t traits = 0;
  /// On x86, the size of the constants that it can broadcast from memory. On AArch64, the result's `View`.
  std::uint8_t element = 0;
  Kind kind = Kind::instruction;
  Reg result;

  static constexpr int input_count = 7;
  std::array<Reg, input_count> inputs() const { return {a, b, c, tied, mask, address.base, address.index}; }
};

/// Where a value can always be read, so that it is never spilled.
enum class Home : std::uint8_t { none, pool, arguments };

struct Virtual {
  Bank bank = Bank::general;
  std::uint8_t bytes = 0;
  Home home = Home::none;
  std::uint8_t broadcast = 0;    ///< If not 0, the home holds one element of this size.
  bool is_variable = false;      ///< Assigned more than once.
  bool is_splat = false;         ///< Every element is `bits`.
  std::int32_t offset = 0;       ///< Of its home.
  std::int32_t definition = -1;  ///< The first step that writes it.
  std::uint32_t feeds = 0;       ///< A variable that it is assigned to.
  std::uint64_t bits = 0;
};

/// How a kernel's lanes lie in registers. Elements are narrow (4 bytes) or wide (8).
struct Layout {
  int vector_bytes = 32;
  bool evex = false;         ///< AVX-512, whose masks have registers of their own.
  bool mostly_wide = false;  ///< Narrow values fill half a register; otherwise wide ones take two.
  int lanes = 1;             ///< In a unit; 1 if the kernel has no vector loop.
  int units = 1;             ///< The most copies of its body that a vector loop interleaves.

  int bytes(bool wide) const { return std::clamp(lanes * (wide ? 8 : 4), 16, vector_bytes); }
  int vector_registers() const { return vector_bytes == 32 ? 16 : 32; }
  /// Registers in a unit.
  int split(bool wide) const { return wide && !mostly_wide && lanes > 1 ? 2 : 1; }
  int part_lanes(bool wide) const { return lanes / split(wide); }
};

class Program {
 public:
  explicit Program(const Layout& lane_layout);

  /// Appends a step, which is dropped if nothing reads its result.
  Reg value(Bank bank, int bytes, Step step);
  Reg vector(int bytes, const Step& step) { return value(Bank::vector, bytes, step); }
  Reg general(const Step& step) { return value(Bank::general, 8, step); }
  Reg mask(const Step& step) { return value(Bank::mask, 2, step); }
  /// Appends a step that writes memory or flags, or jumps.
  void effect(const Step& step);

  Reg copy(Reg source);
  Reg variable(Reg initial);
  void assign(Reg variable, Reg source);

  Reg argument(std::int64_t number);
  Reg general_constant(std::int64_t number);
  Reg mask_constant(unsigned bits);
  Reg splat_constant(bool wide, std::uint64_t bits, int bytes);
  Reg vector_constant(std::span<const std::uint32_t> words);
  Address table(std::span<const std::uint32_t> words);
  std::optional<std::uint64_t> constant_bits(Reg reg) const;

  /// The step that makes `reg`, if that is recent and no region starts or ends after it.
  const Step* recent_definition(Reg reg) const;

  Layout layout;
  std::vector<Step> steps;
  std::vector<Virtual> virtuals;
  std::vector<std::uint32_t> pool;
  bool divides = false;

 private:
  Reg add(const Virtual& description);
  Reg constant(Bank bank, int element, std::uint64_t bits);

  std::vector<std::int32_t> open_regions_;
  std::int32_t block_start_ = 0;
  std::size_t scalar_words_ = 0;
  std::vector<Reg> arguments_;
  std::array<std::unordered_map<std::uint64_t, Reg>, 4> constants_;
  std::map<std::vector<std::uint32_t>, std::int32_t> tables_;
  std::unordered_map<std::int32_t, Reg> vector_constants_;
};

constexpr bool fits_immediate(std::int64_t number) { return number > -(1 << 30) && number < (1 << 30); }

}  // namespace jacana::native
