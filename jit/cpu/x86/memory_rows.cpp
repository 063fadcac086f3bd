#include <bit>

#include "jit/cpu/x86/index_ops.hpp"
#include "jit/cpu/x86/memory_access.hpp"

// Accesses that are made one lane at a time.
namespace jacana::x86 {
namespace {

using ir::no_value;

// The uses of the scratch space.
constexpr int discarded = 0;
constexpr int lane_offsets = 64;
constexpr int staging = 192;

}  // namespace

Address MemoryAccess::guarded(const Address& address, Reg bits, int lanes, bool writes) {
  static constexpr std::array<std::uint32_t, 16> zeros{};
  const Reg harmless = writes ? frame_pointer : pointer_to(program_.table(zeros));
  static_assert(discarded == 0);
  const Reg pointer = pointer_to(address);
  program_.effect({.id = kIdTest, .a = bits, .immediate = lanes});
  return {.base = program_.general({.id = kIdCmovz, .a = harmless, .tied = pointer})};
}

template <class Visit>
void MemoryAccess::for_each_row(int part, int column, bool writes, Visit visit) {
  const auto shift = static_cast<std::uint8_t>(std::countr_zero(static_cast<unsigned>(size_)));
  const int first_lane = part * part_lanes_;
  const Reg stride = access_.stride == no_value ? Reg{} : values_[access_.stride][0];
  Address row{.base = pointer_to(element(column + (first_lane * access_.constant_stride)))};
  if (stride && first_lane > 0) {
    row.base = pointer_to({row.base, index_binary(program_, Op::mul, stride, first_lane), 0, shift});
  }
  if (access_.lane_offset != no_value) {
    const int count = layout_.split(true) / layout_.split(wide_);
    for (int i = 0; i < count; ++i) {
      const Reg offsets = values_[access_.lane_offset][(part * count) + i];
      program_.effect(
          {.id = kIdVmovups, .a = offsets, .address = scratch(lane_offsets + (i * offsets.bytes()))});
    }
  }
  const Reg bits = is_guarded_ ? ops_.mask_bits(wide_, guard(part)) : Reg{};
  for (int lane = 0; lane < part_lanes_; ++lane) {
    Address address = row;
    if (access_.lane_offset != no_value) {
      address.index = program_.general({.id = kIdMov, .address = scratch(lane_offsets + (8 * lane))});
      address.shift = shift;
    }
    visit(lane, is_guarded_ ? guarded(address, bits, 1 << lane, writes) : address);
    if (stride) row.base = pointer_to({row.base, stride, 0, shift});
    row = advance(row, access_.constant_stride);
  }
}

Reg MemoryAccess::load_small_rows(int part) {
  for_each_row(part, 0, false, [&](int lane, const Address& row) {
    const Reg number = program_.value(Bank::general, 4, {.id = kIdMovzx, .address = row.sized(size_)});
    program_.effect({.id = kIdMov, .a = number.as(size_), .address = scratch(staging + (lane * size_))});
  });
  return load_vector(scratch(staging), {});
}

void MemoryAccess::store_small_rows(int part, Reg value) {
  store_vector(scratch(staging), value, {});
  for_each_row(part, 0, true, [&](int lane, const Address& row) {
    const Address staged = scratch(staging + (lane * size_)).sized(size_);
    const Reg number = program_.value(Bank::general, 4, {.id = kIdMovzx, .address = staged});
    program_.effect({.id = kIdMov, .a = number.as(size_), .address = row});
  });
}

// With w columns, rows i, i + w, i + 2w... lie side by side in vector i: a transpose away from the columns.
void MemoryAccess::load_rows(int part, int first_column, std::span<Value> columns) {
  const auto width = static_cast<int>(columns.size());
  const int row_bytes = width * size_;
  std::array<Reg, 16> vectors;
  std::array<Reg, 16> pieces;  // Short rows are first gathered into 16 bytes.
  for_each_row(part, first_column, false, [&](int lane, const Address& address) {
    const Address row = address.sized(row_bytes);
    const int offset = lane / width * row_bytes;
    Reg& vector = vectors[lane % width];
    Reg& piece = pieces[lane % width];
    if (row_bytes >= 16) {
      const Step insert{.id = ops_.insert_id(row_bytes),
                        .a = vector.as(bytes_),
                        .address = row,
                        .immediate = offset / row_bytes};
      vector = offset == 0 ? program_.vector(row_bytes, {.id = kIdVmovups, .address = row})
                           : program_.vector(bytes_, insert);
      return;
    }
    if (offset % 16 == 0) {
      piece = program_.vector(16, {.id = move_low_bytes(row_bytes), .address = row});
    } else if (row_bytes == 8) {
      piece = program_.vector(16, {.id = kIdVmovhps, .a = piece, .address = row});
    } else {
      piece =
          program_.vector(16, {.id = kIdVinsertps, .a = piece, .address = row, .immediate = offset % 16 * 4});
    }
    if ((offset + row_bytes) % 16 != 0) return;
    vector = offset < 16 ? piece : ops_.emit(ops_.insert_id(16), vector.as(bytes_), piece, offset / 16);
  });
  ops_.transpose(wide_, std::span(vectors).first(width));
  for (int i = 0; i < width; ++i) columns[i].parts[part] = vectors[i];
}

void MemoryAccess::store_rows(int part, int first_column, std::span<const Value> columns) {
  const auto width = static_cast<int>(columns.size());
  const int row_bytes = width * size_;
  std::array<Reg, 16> vectors;
  std::array<Reg, 16> pieces;
  for (int i = 0; i < width; ++i) vectors[i] = columns[i][part];
  ops_.transpose(wide_, std::span(vectors).first(width));
  for_each_row(part, first_column, true, [&](int lane, const Address& address) {
    const Address row = address.sized(row_bytes);
    const int offset = lane / width * row_bytes;
    const Reg vector = vectors[lane % width];
    Reg& piece = pieces[lane % width];
    if (row_bytes >= 16 && offset > 0) {
      program_.effect(
          {.id = ops_.extract_id(row_bytes), .a = vector, .address = row, .immediate = offset / row_bytes});
    } else if (offset % 16 == 0) {
      piece = ops_.extract(vector, std::max(16, row_bytes), offset / 16);
      program_.effect({.id = move_low_bytes(row_bytes), .a = piece, .address = row});
    } else if (row_bytes == 8) {
      program_.effect({.id = kIdVmovhps, .a = piece, .address = row});
    } else {
      program_.effect({.id = kIdVextractps, .a = piece, .address = row, .immediate = offset % 16 / 4});
    }
  });
}

void MemoryAccess::accumulate_rows(int part, Reg value) {
  store_vector(scratch(staging), value, {});
  for_each_row(part, 0, true, [&](int lane, const Address& row) {
    add_to(row, load_element(scratch(staging + (lane * size_))));
  });
}

}  // namespace jacana::x86
