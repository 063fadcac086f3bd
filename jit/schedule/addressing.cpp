#include "jit/schedule/addressing.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "jit/analysis/layout.hpp"

namespace jacana::passes {

using namespace ir;

Storage storage_of(DType dtype) {
  switch (real_dtype(dtype)) {
    case bool_:
    case uint8: return Storage::u8;
    case int8: return Storage::i8;
    case int16: return Storage::i16;
    case uint16:
    case bfloat16: return Storage::u16;
    case int32:
    case uint32: return Storage::i32;
    case float16: return Storage::f16;
    case float32: return Storage::f32;
    case float64: return Storage::f64;
    default: return Storage::i64;
  }
}

namespace {

int parts_of(DType dtype) { return is_complex(dtype) ? 2 : 1; }

bool is_short(std::int64_t number) { return std::abs(number) <= longest_short_axis; }

}  // namespace

Addressing::Addressing(ScalarBuilder& builder, Launch& launch, const Nest& nest)
    : builder_(builder),
      launch_(launch),
      extents_(nest.extents),
      vector_loop_(nest.vector_loop()),
      counters_(nest.extents.size()) {}

void Addressing::bind_blocks(int loop, Scalar block, std::int64_t blocks) {
  counters_[loop] = block;
  extents_[loop] = blocks;
  if (loop == vector_loop_) vector_loop_ = -1;
  if (loop == shared_loop_) shared_length_ = 1;
}

void Addressing::share(int loop, std::int64_t length) {
  shared_loop_ = loop;
  shared_length_ = length;
}

Scalar Addressing::number(std::int64_t value) {
  return is_short(value) ? builder_.index(value) : argument(value);
}

Scalar Addressing::argument(std::int64_t value) {
  const auto [entry, added] = numbers_.try_emplace(value);
  if (added) {
    entry->second = builder_.emit(Op::argument, Type::index, {}, {}, {}, std::ssize(launch_.arguments));
    launch_.arguments.push_back(value);
  }
  return entry->second;
}

int Addressing::buffer_argument(SlotId slot, std::int64_t bytes_per_index) {
  const auto [entry, added] = buffers_.try_emplace(slot, launch_.buffers.size());
  if (added) {
    launch_.buffers.push_back({slot, false, static_cast<int>(launch_.arguments.size()), bytes_per_index});
    launch_.arguments.push_back(0);
  }
  SlotUse& use = launch_.buffers[entry->second];
  if (use.bytes_per_index != bytes_per_index) use.bytes_per_index = 0;
  return use.argument;
}

SlotUse& Addressing::use_of(const Access& access) {
  return *std::ranges::lower_bound(launch_.buffers, access.buffer, {}, &SlotUse::argument);
}

std::int64_t Addressing::piece_size(const Shape& shape, const IndexMap& index) const {
  if (shared_loop_ < 0) return 0;
  for (int axis = 0; axis < index.axes(); ++axis) {
    if (!index.range(axis, extents_).within(0, shape[axis])) return 0;
  }
  IndexMap position = index.flattened(shape);
  const std::int64_t size = std::exchange(position.coefficient(0, shared_loop_), 0);
  return position.range(0, extents_).within(0, size) ? size * shared_length_ : 0;
}

Interval Addressing::range(const IndexMap& index, int axis) const {
  Interval range = index.range(axis, extents_);
  if (!lane_range_) return range;
  const std::int64_t step = lane_step(index, axis);
  (step > 0 ? range.low : range.high) += step * lane_range_->low;
  (step > 0 ? range.high : range.low) -= step * (extents_[vector_loop_] - 1 - lane_range_->high);
  return range;
}

std::int64_t Addressing::lane_step(const IndexMap& index, int axis) const {
  return vector_loop_ < 0 ? 0 : index.coefficient(axis, vector_loop_);
}

Scalar Addressing::first_position(const IndexMap& index, int axis) {
  Scalar sum = number(index.constant(axis));
  for (int loop = 0; loop < index.variables(); ++loop) {
    const std::int64_t factor = index.coefficient(axis, loop);
    if (factor != 0) sum = sum + (counters_[loop] * number(factor));
  }
  return sum;
}

Scalar Addressing::position(const IndexMap& index, int axis, Type type) {
  // An unrolled position is a constant whatever its size, so that seeds fold.
  if (index.is_constant(axis) && std::abs(index.constant(axis)) <= most_unrolled) {
    return builder_.from_bits(type, index.constant(axis));
  }
  const Scalar first = builder_.emit(Op::splat, type, first_position(index, axis));
  const std::int64_t step = lane_step(index, axis);
  if (step == 0) return first;
  return first + (builder_.emit(Op::lane, type) * builder_.emit(Op::splat, type, number(step)));
}

Scalar Addressing::is_below(const IndexMap& index, int axis, std::int64_t bound) {
  const Interval range = this->range(index, axis);
  if (range.high < bound || range.low >= bound)
    return builder_.from_bits(Type::mask, range.high < bound ? 1 : 0);
  constexpr std::int64_t i32_limit = std::int64_t{1} << 31;
  const Type type = range.within(-i32_limit, i32_limit) ? Type::i32 : Type::i64;
  return position(index, axis, type) < builder_.emit(Op::splat, type, number(bound));
}

Access Addressing::access(SlotId slot, DType dtype, const Shape& shape, const IndexMap& index) {
  const auto rank = static_cast<int>(shape.size());
  int vector_axis = 0;
  while (vector_axis < rank && lane_step(index, vector_axis) == 0) ++vector_axis;

  const std::int64_t piece = piece_size(shape, index);
  Access access{.buffer = buffer_argument(slot, piece * itemsize(dtype)), .storage = storage_of(dtype)};
  Scalar offset = builder_.index(0);
  Scalar mask = builder_.from_bits(Type::mask, 1);
  IndexMap affine(1, index.variables());
  std::int64_t stride = parts_of(dtype);
  bool short_minor_axes = true;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const bool inside = range(index, axis).within(0, shape[axis]);
    if (!inside && lane_step(index, axis) == 0) {
      const Scalar clamped = min(max(first_position(index, axis), 0), number(shape[axis] - 1));
      offset = offset + (clamped * number(stride));
    } else {
      if (!inside) mask = mask & ~is_below(index, axis, 0) & is_below(index, axis, shape[axis]);
      for (int loop = 0; loop < index.variables(); ++loop) {
        affine.coefficient(0, loop) += index.coefficient(axis, loop) * stride;
      }
      // What lies between two lanes is constant too, so that the back end can turn it into shuffles.
      const bool between_lanes = axis > vector_axis && shape[axis] * stride <= most_unrolled;
      const bool fixed = between_lanes || (short_minor_axes && is_short(index.constant(axis)));
      (fixed ? access.displacement : affine.constant(0)) += index.constant(axis) * stride;
    }
    stride *= shape[axis];
    short_minor_axes = short_minor_axes && shape[axis] <= longest_short_axis;
  }

  offset = offset + first_position(affine, 0);
  if (builder_.constant_bits(offset) != 0) access.offset = offset.id;
  if (builder_.constant_bits(mask) != 1) access.mask = mask.id;
  const std::int64_t lane_stride = lane_step(affine, 0);
  if (std::abs(lane_stride) <= most_unrolled) {
    access.constant_stride = lane_stride;
  } else {
    access.stride = argument(lane_stride).id;
  }
  return access;
}

void Addressing::displace(Access& access, DType dtype, Scalar position, std::int64_t extent,
                          std::int64_t stride) {
  use_of(access).bytes_per_index = 0;
  const Scalar count = builder_.emit(Op::splat, Type::i64, number(extent));
  const Scalar clamped = min(max(select(position < 0, position + count, position), 0), count - 1);
  const Scalar step = number(stride * parts_of(dtype));
  if (builder_.varies(clamped)) {
    access.lane_offset = (clamped * builder_.emit(Op::splat, Type::i64, step)).id;
    return;
  }
  Scalar offset = builder_.emit(Op::to_index, Type::index, clamped) * step;
  if (access.offset != no_value) offset = offset + Scalar{&builder_, access.offset, Type::index};
  access.offset = offset.id;
}

Element Addressing::load(Access access, DType dtype) {
  Element element{dtype, builder_.load(access)};
  if (dtype == bool_) element.real = element.real != 0;
  if (dtype == bfloat16) element.real = bitcast(element.real << 16, Type::f32);
  if (is_complex(dtype)) {
    ++access.displacement;
    element.imag = builder_.load(access);
  }
  return element;
}

void Addressing::store(Access access, const Element& element, Op op) {
  use_of(access).written = true;
  const auto write = [&](Scalar value) {
    if (op == Op::store) {
      builder_.store(access, value);
    } else {
      builder_.accumulate(access, value, op);
    }
    ++access.displacement;
  };
  if (element.dtype == bool_) {
    write(select(element.real, builder_.constant(Type::i32, 1), 0));
  } else if (element.dtype == bfloat16) {
    write(shift_right_logical(bitcast(element.real, Type::i32), 16));
  } else {
    write(element.real);
  }
  if (element.imag) write(element.imag);
}

}  // namespace jacana::passes
