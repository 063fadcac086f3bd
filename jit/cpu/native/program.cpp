#include "jit/cpu/native/program.hpp"

#include <stdexcept>

namespace jacana::native {
namespace {

/// The start of the pool, which short displacements reach, is kept for single elements.
constexpr std::size_t near_words = 2 * pool_bias / 4;
constexpr std::size_t most_virtuals = std::size_t{1} << 24;
constexpr std::int32_t recent_steps = 64;

std::int32_t pool_offset(std::size_t word) { return static_cast<std::int32_t>(4 * word) - pool_bias; }

std::size_t round_up(std::size_t count, std::size_t step) { return (count + step - 1) / step * step; }

}  // namespace

Program::Program(const Layout& lane_layout)
    : layout(lane_layout), virtuals(range_end.id + 1, {.bytes = 8}), pool(near_words) {}

Reg Program::add(const Virtual& description) {
  if (virtuals.size() == most_virtuals)
    throw std::length_error("code generation: a kernel has more than 2^24 values");
  virtuals.push_back(description);
  return {static_cast<std::uint32_t>(virtuals.size() - 1), description.bytes};
}

Reg Program::value(Bank bank, int bytes, Step step) {
  step.result = add({.bank = bank,
                     .bytes = static_cast<std::uint8_t>(bytes),
                     .definition = static_cast<std::int32_t>(steps.size())});
  steps.push_back(step);
  return step.result;
}

void Program::effect(const Step& step) {
  const auto position = static_cast<std::int32_t>(steps.size());
  steps.push_back(step);
  if (step.kind == Kind::loop_begin || step.kind == Kind::rare_begin) {
    open_regions_.push_back(position);
    block_start_ = position;
  } else if (step.kind == Kind::loop_end || step.kind == Kind::rare_end) {
    // Each end of a region names the other.
    steps[open_regions_.back()].immediate = position;
    steps.back().immediate = open_regions_.back();
    open_regions_.pop_back();
    block_start_ = position;
  }
}

Reg Program::copy(Reg source) {
  return value(virtuals[source.id].bank, source.bytes(), {.a = source, .kind = Kind::copy});
}

Reg Program::variable(Reg initial) {
  const Reg result = copy(initial);
  virtuals[result.id].is_variable = true;
  return result;
}

void Program::assign(Reg variable, Reg source) {
  virtuals[source.id].feeds = variable.id;
  steps.push_back({.a = source, .kind = Kind::copy, .result = variable});
}

Reg Program::argument(std::int64_t number) {
  if (number >= std::ssize(arguments_)) arguments_.resize(number + 1);
  Reg& reg = arguments_[number];
  if (!reg) reg = add({.bytes = 8, .home = Home::arguments, .offset = static_cast<std::int32_t>(8 * number)});
  return reg;
}

Reg Program::constant(Bank bank, int element, std::uint64_t bits) {
  const bool is_vector = bank == Bank::vector;
  Reg& reg = constants_[is_vector && element == 8 ? 3 : static_cast<int>(bank)][bits];
  if (reg) return reg;
  const int bytes = is_vector ? layout.bytes(true) : element;
  const std::size_t words = (is_vector && !layout.evex ? bytes : element) / 4;
  std::size_t first = round_up(scalar_words_, words);
  if (first + words <= near_words) {
    scalar_words_ = first + words;
  } else {
    first = round_up(pool.size(), words);
    pool.resize(first + words);
  }
  for (std::size_t i = 0; i < words; ++i) {
    pool[first + i] = static_cast<std::uint32_t>(element == 8 && i % 2 == 1 ? bits >> 32 : bits);
  }
  reg = add({.bank = bank,
             .bytes = static_cast<std::uint8_t>(bytes),
             .home = Home::pool,
             .broadcast = static_cast<std::uint8_t>(is_vector && layout.evex ? element : 0),
             .is_splat = true,
             .offset = pool_offset(first),
             .bits = bits});
  return reg;
}

Reg Program::general_constant(std::int64_t number) {
  return constant(Bank::general, 8, static_cast<std::uint64_t>(number));
}

Reg Program::mask_constant(unsigned bits) { return constant(Bank::mask, 4, bits & 0xffff).as(2); }

Reg Program::splat_constant(bool wide, std::uint64_t bits, int bytes) {
  return constant(Bank::vector, wide ? 8 : 4, wide ? bits : bits & 0xffffffffU).as(bytes);
}

Address Program::table(std::span<const std::uint32_t> words) {
  const auto [entry, added] = tables_.try_emplace({words.begin(), words.end()}, 0);
  if (added) {
    pool.resize(round_up(pool.size(), 16));
    entry->second = pool_offset(pool.size());
    pool.insert(pool.end(), words.begin(), words.end());
  }
  return {.base = pool_pointer, .displacement = entry->second};
}

Reg Program::vector_constant(std::span<const std::uint32_t> words) {
  const std::int32_t offset = table(words).displacement;
  const auto bytes = static_cast<std::uint8_t>(words.size_bytes());
  Reg& reg = vector_constants_[offset];
  if (!reg) reg = add({.bank = Bank::vector, .bytes = bytes, .home = Home::pool, .offset = offset});
  return reg;
}

std::optional<std::uint64_t> Program::constant_bits(Reg reg) const {
  const Virtual& description = virtuals[reg.id];
  return description.is_splat ? std::optional(description.bits) : std::nullopt;
}

const Step* Program::recent_definition(Reg reg) const {
  const std::int32_t position = virtuals[reg.id].definition;
  const bool recent = position >= block_start_ && position + recent_steps >= std::ssize(steps);
  return recent ? &steps[position] : nullptr;
}

}  // namespace jacana::native
