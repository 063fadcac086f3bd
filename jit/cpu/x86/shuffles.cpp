#include <bit>
#include <utility>

#include "jit/cpu/x86/vector_ops.hpp"

namespace jacana::x86 {
namespace {

/// A table of more registers than this is gathered from memory.
constexpr std::size_t most_table_registers = 4;

}  // namespace

Id VectorOps::insert_id(int bytes) const {
  if (bytes == 32) return kIdVinsertf64x4;
  return layout.evex ? kIdVinsertf32x4 : kIdVinsertf128;
}

Id VectorOps::extract_id(int bytes) const {
  if (bytes == 32) return kIdVextractf64x4;
  return layout.evex ? kIdVextractf32x4 : kIdVextractf128;
}

Reg VectorOps::extract(Reg a, int bytes, int number) {
  if (number == 0) return a.as(bytes);
  return program.vector(bytes, {.id = extract_id(bytes), .a = a, .immediate = number});
}

Reg VectorOps::concatenate(Reg low, Reg high) {
  return emit(insert_id(low.bytes()), low.as(2 * low.bytes()), high, 1);
}

Reg VectorOps::broadcast_first(bool wide, Reg a, int bytes) {
  if (layout.lanes == 1) return a;
  return program.vector(bytes, {.id = wide ? kIdVpbroadcastq : kIdVpbroadcastd, .a = a.as(16)});
}

Reg VectorOps::fold(Op op, Type type, Reg a) {
  while (a.bytes() > 16) a = binary(op, type, a.as(a.bytes() / 2), extract(a, a.bytes() / 2, 1));
  a = binary(op, type, a, emit(kIdVunpckhpd, a, a));
  return ir::is_wide(type) ? a : binary(op, type, a, emit(kIdVmovshdup, a));
}

/// Swaps the odd granules of `x` with the even ones of `y`.
void VectorOps::exchange(int granule, Reg& x, Reg& y) {
  const int bytes = x.bytes();
  const auto merge = [&](Step step, Reg into, unsigned lanes) {
    step.tied = into;
    step.mask = program.mask_constant(lanes);
    return program.vector(bytes, step);
  };
  std::array<Reg, 2> result;
  if (granule == 8) {
    result = {emit(kIdVunpcklpd, x, y), emit(kIdVunpckhpd, x, y)};
  } else if (granule == 4 && layout.evex) {
    result = {merge({.id = kIdVmovsldup, .a = y}, x, 0xaaaa), merge({.id = kIdVmovshdup, .a = x}, y, 0x5555)};
  } else if (granule == 4) {
    result = {emit(kIdVblendps, x, shift(Op::shift_left, true, y, 32), 0xaa),
              emit(kIdVblendps, high_halves(x), y, 0xaa)};
  } else if (!layout.evex) {
    result = {emit(kIdVperm2f128, x, y, 0x20), emit(kIdVperm2f128, x, y, 0x31)};
  } else if (2 * granule == bytes) {
    result = {emit(kIdVshuff64x2, x, y, bytes == 64 ? 0x44 : 0),
              emit(kIdVshuff64x2, x, y, bytes == 64 ? 0xee : 3)};
  } else {
    result = {merge({.id = kIdVshuff64x2, .a = y, .b = y, .immediate = 0xa0}, x, 0xcc),
              merge({.id = kIdVshuff64x2, .a = x, .b = x, .immediate = 0xf5}, y, 0x33)};
  }
  x = result[0];
  y = result[1];
}

void VectorOps::transpose(bool wide, std::span<Reg> rows) {
  for (std::size_t distance = 1; distance < rows.size(); distance *= 2) {
    const int granule = static_cast<int>(distance) * element_bytes(wide);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if ((i & distance) == 0) exchange(granule, rows[i], rows[i + distance]);
    }
  }
}

Reg VectorOps::permute(bool wide, std::span<const Reg> sources, std::span<const int> picks) {
  // Wide elements move as pairs of words, so one set of instructions serves both widths.
  const int bytes = sources[0].bytes();
  const int words = bytes / 4;
  const int per_element = wide ? 2 : 1;
  std::vector<std::uint32_t> order(words);
  Reg result;
  bool in_place = false;  // Whether the words of `result` have moved to where they belong.
  for (int source = 0; source < std::ssize(sources); ++source) {
    int taken = 0;
    for (int word = 0; word < words; ++word) {
      const int pick = picks[word / per_element];
      const int from = (pick * per_element) + (word % per_element);
      if (in_place) order[word] = word;
      if (pick < 0 || from / words != source) continue;
      order[word] = (from % words) + (result && layout.evex ? words : 0);
      taken |= 1 << word;
    }
    if (taken == 0) continue;
    if (!layout.evex) {
      const Reg moved = emit(kIdVpermps, program.vector_constant(order), sources[source]);
      result = result ? emit(kIdVblendps, result, moved, taken) : moved;
    } else if (result) {
      const Reg indices = program.vector_constant(order);
      result =
          program.vector(bytes, {.id = kIdVpermt2ps, .a = indices, .b = sources[source], .tied = result});
    } else {
      result = sources[source];
      continue;
    }
    in_place = true;
  }
  return in_place || !result ? result : emit(kIdVpermps, program.vector_constant(order), result);
}

Reg VectorOps::gather(bool wide, bool wide_index, const Address& address, Reg mask) {
  const Id narrow_id = wide_index ? kIdVgatherqps : kIdVgatherdps;
  const int bytes = wide == wide_index ? address.index.bytes() : address.index.bytes() / 2;
  return program.vector(bytes, {.id = wide ? kIdVgatherqpd : narrow_id,
                                .tied = program.splat_constant(wide, 0, bytes),
                                .mask = mask ? mask : mask_constant(true, bytes),
                                .address = address,
                                .kind = Kind::gather});
}

Reg VectorOps::lookup_by_permutes(bool wide, std::vector<std::uint32_t> words, Reg position) {
  const int bytes = layout.bytes(true);
  const std::size_t per_register = bytes / 4;
  for (std::size_t i = 0; words.size() < per_register; ++i) words.push_back(std::uint32_t{words[i]});
  const Reg lanes = position.as(bytes);
  Reg order = lanes;
  if (wide && !layout.evex) {
    const Reg doubled = emit(kIdVpshufd, shift(Op::shift_left, true, lanes, 1), {}, 0xa0);
    order = logic(Op::bit_or, Type::i64, doubled, splat(true, std::uint64_t{1} << 32, lanes));
  }
  const auto piece = [&](std::size_t first) {
    return program.vector_constant(std::span(words).subspan(first, per_register));
  };
  const bool in_pairs = layout.evex && words.size() > per_register;
  const std::size_t covered = in_pairs ? 2 * per_register : per_register;
  std::vector<Reg> choices;
  for (std::size_t first = 0; first < words.size(); first += covered) {
    Step step{
        .id = wide && layout.evex ? kIdVpermpd : kIdVpermps, .a = order, .b = piece(first), .traits = folds};
    if (in_pairs) {
      step.id = wide ? kIdVpermt2pd : kIdVpermt2ps;
      step.tied = std::exchange(step.b, piece(first + per_register));
    }
    choices.push_back(program.vector(bytes, step));
  }
  // Each further bit of the position halves the choices. Moved to the sign, it is a mask for AVX2.
  for (int bit = std::countr_zero(covered / (wide ? 2 : 1)); choices.size() > 1; ++bit) {
    Reg upper = shift(Op::shift_left, wide, lanes, (8 * element_bytes(wide)) - 1 - bit);
    if (layout.evex) upper = program.mask({.id = wide ? kIdVpmovq2m : kIdVpmovd2m, .a = upper});
    for (std::size_t i = 0; i < choices.size(); i += 2)
      choices[i / 2] = select(wide, upper, choices[i + 1], choices[i]);
    choices.resize(choices.size() / 2);
  }
  return choices[0].as(position.bytes());
}

Reg VectorOps::lookup(const ir::Table& table, Reg position) {
  const bool wide = ir::is_wide(table.type);
  std::vector<std::uint32_t> words;
  for (const std::uint64_t entry : table.entries) {
    words.push_back(static_cast<std::uint32_t>(entry));
    if (wide) words.push_back(static_cast<std::uint32_t>(entry >> 32));
  }
  const std::size_t most_bytes = most_table_registers * (layout.evex ? 128 : 32);
  if (layout.lanes > 1 && 4 * words.size() <= most_bytes) return lookup_by_permutes(wide, words, position);
  const auto last = static_cast<std::int32_t>(table.entries.size() - 1);
  Address address = program.table(words);
  address.shift = wide ? 3 : 2;
  if (layout.lanes > 1) {
    address.index = logic(Op::bit_and, integer_type(wide), position, splat(wide, last, position));
    return gather(wide, wide, address, {});
  }
  const Reg entry = program.general({.id = kIdVmovq, .a = position});
  address.index = program.general({.id = kIdAnd, .tied = entry, .immediate = last});
  return program.vector(16, {.id = wide ? kIdVmovsd : kIdVmovss, .address = address});
}

}  // namespace jacana::x86
