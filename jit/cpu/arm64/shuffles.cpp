#include "jit/cpu/arm64/vector_ops.hpp"

namespace jacana::arm64 {

Reg VectorOps::extract(Reg a, int /*bytes*/, int number) { return number == 0 ? a : broadcast(true, a, 1); }

Reg VectorOps::broadcast(bool wide, Reg a, int lane) {
  return emit(kIdDup_v, vector_view(wide), a.as(lane_view(element_bytes(wide), lane)));
}

Reg VectorOps::lane_of(bool wide, Reg a, int lane) {
  return program.value(Bank::general, element_bytes(wide),
                       {.id = kIdUmov_v, .a = a.as(lane_view(element_bytes(wide), lane))});
}

Reg VectorOps::fold(Op op, Type type, Reg a) {
  const bool wide = ir::is_wide(type);
  if (layout.part_lanes(wide) == 4) a = binary(op, type, a, broadcast(true, a, 1));
  return binary(op, type, a, broadcast(wide, a, 1));
}

void VectorOps::transpose(bool wide, std::span<Reg> rows) {
  const auto exchange = [&](View view, Reg& first, Reg& second) {
    const Reg even = lanewise(kIdTrn1_v, view, first, second);
    second = lanewise(kIdTrn2_v, view, first, second);
    first = even;
  };
  for (std::size_t i = 0; i + 1 < rows.size(); i += 2) exchange(vector_view(wide), rows[i], rows[i + 1]);
  for (std::size_t i = 0; i + 2 < rows.size(); ++i) exchange(d2, rows[i], rows[i + 2]);
}

Reg VectorOps::from_lanes(bool wide, const std::function<Reg(int)>& element) {
  std::array<Reg, 4> rows;
  const int lanes = layout.part_lanes(wide);
  for (int lane = 0; lane < lanes; ++lane) rows[lane] = element(lane);
  transpose(wide, std::span(rows).first(lanes));
  return rows[0];
}

Reg VectorOps::pointer(Reg base, Reg index, int shift) {
  Reg& known = pointers_[{base.id, index.id, static_cast<std::uint32_t>(shift)}];
  if (!known || program.recent_definition(known) == nullptr)
    known = program.general({.id = kIdAdd, .a = base, .b = index.as(x), .immediate = shift});
  return known;
}

Reg VectorOps::lookup(const ir::Table& table, Reg position) {
  constexpr std::size_t most_shuffled_words = 16;
  const bool wide = ir::is_wide(table.type);
  std::vector<std::uint32_t> words;
  for (const std::uint64_t entry : table.entries) {
    words.push_back(static_cast<std::uint32_t>(entry));
    if (wide) words.push_back(static_cast<std::uint32_t>(entry >> 32));
  }
  position = lanewise(kIdAnd_v, b16, position, splat(wide, table.entries.size() - 1));
  if (words.size() > most_shuffled_words || layout.lanes == 1) {
    const Address start = program.table(words);
    const Reg base = program.general({.id = kIdAdr, .address = start});
    return from_lanes(wide, [&](int lane) {
      const Address entry{base, lane_of(wide, position, lane).as(x), 0,
                          static_cast<std::uint8_t>(wide ? 3 : 2)};
      return program.vector(
          q, {.id = kIdLdr_v, .address = entry.sized(element_bytes(wide)), .element = wide ? d1 : s1});
    });
  }
  // Each byte of the result gets its place in the table, which then passes by 16 bytes at a time.
  if (wide) position = lanewise(kIdTrn1_v, s4, position, position);
  position = lanewise(kIdMul_v, s4, position, splat(false, wide ? 0x08080808 : 0x04040404));
  position = lanewise(kIdAdd_v, b16, position, splat(wide, 0x0706050403020100));
  words.resize(std::max<std::size_t>(words.size(), 4));
  Reg result;
  for (std::size_t first = 0; first < words.size(); first += 4) {
    if (first > 0) position = lanewise(kIdSub_v, b16, position, splat(false, 0x10101010));
    const Reg piece = program.vector_constant(std::span(words).subspan(first, 4));
    result = program.vector(q, {.id = first == 0 ? kIdTbl_v : kIdTbx_v,
                                .a = piece.as(b16),
                                .b = position.as(b16),
                                .tied = result,
                                .element = b16});
  }
  return result;
}

}  // namespace jacana::arm64
