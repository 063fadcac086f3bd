#include "jit/cpu/arm64/registers.hpp"

namespace jacana::arm64 {
namespace {

/// x21 to x28. Of v8 to v15, a callee saves only the lower halves.
constexpr std::uint64_t saved_general = std::uint64_t{0xff} << 21;
constexpr std::uint64_t half_saved_vectors = std::uint64_t{0xff} << (first_vector + 8);

constexpr RegisterFile register_file{
    .allocatable = {0xffff | saved_general, std::uint64_t{0xffffffff} << first_vector, 0},
    .preserved = saved_general,
    .callee_saved = saved_general | half_saved_vectors,
    .frame_pointer = frame_register,
    .pool_pointer = pool_register,
    .range_begin = 1,
    .range_end = 2};

}  // namespace

a64::Gp general(int number, View view) {
  return view == w ? a64::Gp(a64::w(number)) : a64::Gp(a64::x(number));
}

a64::Vec vector(int number, View view) {
  const a64::Vec whole = a64::v(number);
  const unsigned lane = view % 16;
  switch (view >= first_lane_view ? view - lane : unsigned{view}) {
    case b1: return whole.b();
    case h1: return whole.h();
    case s1: return whole.s();
    case d1: return whole.d();
    case b8: return whole.b8();
    case b16: return whole.b16();
    case h4: return whole.h4();
    case h8: return whole.h8();
    case s2: return whole.s2();
    case s4: return whole.s4();
    case d2: return whole.d2();
    case lane_view(1, 0): return whole.b(lane);
    case lane_view(2, 0): return whole.h(lane);
    case lane_view(4, 0): return whole.s(lane);
    case lane_view(8, 0): return whole.d(lane);
    default: return whole.q();
  }
}

Registers::Registers(const Program& program, const Liveness& liveness, a64::Assembler& assembler)
    : Allocator(program, liveness, register_file), assembler_(assembler) {}

asmjit::Operand Registers::operand(int physical, int view) {
  if (physical < first_vector) return general(physical, static_cast<View>(view));
  return vector(physical - first_vector, static_cast<View>(view));
}

void Registers::add(int target, int base, std::int64_t offset) {
  if (std::abs(offset) < 4096) {
    assembler_.emit(offset < 0 ? kIdSub : kIdAdd, general(target), general(base), std::abs(offset));
    return;
  }
  assembler_.mov(general(spare_register), offset);
  assembler_.add(general(target), general(base), general(spare_register));
}

a64::Mem Registers::memory(int base, std::int64_t offset, int bytes) {
  const bool is_scaled = bytes > 0 && offset >= 0 && offset % bytes == 0 && offset / bytes < 4096;
  if (offset == 0 || is_scaled || (bytes > 0 && offset >= -256 && offset < 256))
    return a64::ptr(general(base), static_cast<std::int32_t>(offset));
  add(spare_register, base, offset);
  return a64::ptr(general(spare_register));
}

void Registers::fetch(int physical, std::uint32_t id) {
  const Virtual& description = described(id);
  const bool is_vector = physical >= first_vector;
  const int bytes = is_vector ? q : x;
  if (description.is_splat && !is_vector) {
    assembler_.mov(general(physical), description.bits);
  } else if (description.is_splat && description.bits == 0) {
    assembler_.emit(kIdMovi_v, operand(physical, b16), 0);
  } else if (physical_of(id) != nowhere) {
    const int view = is_vector ? b16 : x;
    assembler_.emit(is_vector ? kIdMov_v : kIdMov, operand(physical, view), operand(physical_of(id), view));
  } else {
    const a64::Mem place = description.home == Home::none ? memory(frame_register, slot_of(id), bytes)
                           : description.home == Home::pool
                               ? memory(pool_register, description.offset + pool_bias, bytes)
                               : memory(arguments_register, description.offset, bytes);
    assembler_.emit(is_vector ? kIdLdr_v : kIdLdr, operand(physical, bytes), place);
  }
}

void Registers::spill(std::uint32_t id) {
  const bool is_vector = physical_of(id) >= first_vector;
  const int bytes = is_vector ? q : x;
  assembler_.emit(is_vector ? kIdStr_v : kIdStr, operand(physical_of(id), bytes),
                  memory(frame_register, slot_of(id), bytes));
}

}  // namespace jacana::arm64
