#include "tests/jit/cpu/random_kernel.hpp"

#include <algorithm>
#include <cstring>

#include "tests/jit/cpu/random_values.hpp"

namespace jacana::testing {
namespace {

using namespace ir;

constexpr int deepest_region = 3;

/// Writes a loop over rows, and in it perhaps a vector loop over the columns from `begin` to `end`.
class Generator {
 public:
  Generator(std::uint64_t seed, const KernelRecipe& recipe)
      : recipe_(recipe), values_(seed, recipe.is_derivative, case_.kernel), rows_(values_.between(1, 3)) {
    case_.begin = values_.one_in(3) ? values_.between(0, 20) : 0;
    case_.end = case_.begin + values_.one_of({1, 16, 64, values_.between(0, 20), values_.between(0, 150)});
  }

  KernelCase generate() {
    add_operations(values_.between(0, 3), deepest_region);
    const ValueId first_row = index(0);
    row_ = values_.emit(Op::loop, Type::index, first_row, number(rows_));
    add_counter(row_);
    for (int i = values_.between(0, 2); i > 0; --i) add_loads();
    if (recipe_.has_vector_loop) {
      for (int i = values_.one_in(4) ? 2 : 1; i > 0; --i) add_vector_loop();
    } else {
      add_body();
    }
    values_.emit(Op::end, Type::none);
    return case_;
  }

 private:
  bool in_lanes() const { return column_ != no_value; }
  ValueId index(std::int64_t value) { return values_.constant(Type::index, value); }

  ValueId number(std::int64_t value) {
    if (values_.one_in(2)) return index(value);
    case_.arguments.push_back(value);
    return values_.emit(Op::argument, Type::index, no_value, no_value, no_value,
                        std::ssize(case_.arguments) - 1);
  }

  ValueId with_index(Op op, ValueId a, std::int64_t b) { return values_.emit(op, Type::index, a, number(b)); }
  ValueId with_constant(Op op, ValueId a, std::int64_t b) {
    const Type type = values_.type_of(a);
    return values_.emit(op, op >= Op::equal ? Type::mask : type, a, values_.constant(type, b));
  }

  void add_counter(ValueId counter) {
    const Op op = values_.one_of({Op::add, Op::sub, Op::mul, Op::min, Op::max});
    const ValueId changed = with_index(op, counter, values_.one_of<std::int64_t>({1, -3, 5'000'000'000}));
    values_.visible.push_back(values_.emit(Op::splat, values_.one_of({Type::i32, Type::i64}), changed));
  }

  ValueId position(Type type) {
    const ValueId first = values_.emit(Op::splat, type, column_);
    const bool is_hoisted = values_.type_of(hoisted_lane_) == type;
    return values_.emit(Op::add, type, first, is_hoisted ? hoisted_lane_ : values_.emit(Op::lane, type));
  }

  Storage storage_for(Type type) {
    if (is_wide(type)) return type == Type::f64 ? Storage::f64 : Storage::i64;
    if (type == Type::f32) return values_.one_in(6) ? Storage::f16 : Storage::f32;
    return values_.one_of({Storage::i8, Storage::u8, Storage::i16, Storage::u16, Storage::i32, Storage::i32});
  }

  int add_buffer(Storage storage, std::int64_t elements) {
    const std::size_t size = byte_size(storage);
    KernelCase::Buffer buffer{static_cast<int>(case_.arguments.size()), storage};
    buffer.bytes.resize(elements * size);
    for (std::int64_t i = 0; i < elements; ++i) {
      const std::uint64_t bits = values_.bits(size < 4 ? Type::i32 : register_type(storage));
      std::memcpy(&buffer.bytes[i * size], &bits, size);
    }
    case_.arguments.push_back(0);
    case_.buffers.push_back(std::move(buffer));
    return case_.buffers.back().argument;
  }

  /// An access to a new buffer, which has room for `width` displacements from its own on.
  Access new_access(Op op, Storage storage, int width) {
    Access access{.storage = storage};
    const bool is_load = op == Op::load;
    std::int64_t columns = in_lanes() ? case_.end : 1;
    if (is_load && values_.one_in(4)) access.mask = values_.pick(Type::mask);
    if (access.mask != no_value && in_lanes()) {
      columns = values_.between(1, static_cast<int>(columns) + 1);
      const ValueId inside =
          with_constant(Op::less, position(values_.one_of({Type::i32, Type::i64})), columns);
      access.mask = values_.emit(Op::bit_and, Type::mask, access.mask, inside);
    }
    int choices = 1;
    if (in_lanes() && values_.one_in(4)) {
      choices = 1 << values_.between(0, 5);
      access.lane_offset =
          with_constant(Op::mul, with_constant(Op::bit_and, values_.pick(Type::i64), choices - 1), width);
    }
    const int length = choices * width;
    int stride = values_.one_of({length, length, length, -length, length + values_.between(1, 4)});
    const bool may_share = op != Op::store || access.lane_offset != no_value;
    if (may_share && values_.one_in(access.lane_offset != no_value ? 2 : 8)) stride = 0;
    if (is_load && values_.one_in(8)) stride = values_.between(-2, 2);
    const std::int64_t reach = std::abs(stride) * std::max<std::int64_t>(columns - 1, 0);
    access.buffer = add_buffer(storage, rows_ * (reach + length));
    access.displacement = values_.one_of<std::int64_t>({0, 0, -7, 3'000'000'000});
    const std::int64_t start = (stride < 0 ? reach : 0) - access.displacement;
    access.offset = with_index(Op::add, with_index(Op::mul, row_, reach + length), start);
    // Outside a vector loop, a store writes lane 0 alone, whatever its stride.
    if (!in_lanes() && op == Op::store && values_.one_in(4)) access.constant_stride = width;
    if (!in_lanes()) return access;
    access.offset = values_.emit(Op::add, Type::index, access.offset, with_index(Op::mul, column_, stride));
    if (values_.one_in(5)) {
      access.stride = number(stride);
    } else {
      access.constant_stride = stride;
    }
    return access;
  }

  ValueId emit_access(Op op, Access access, int displacement, ValueId value) {
    access.displacement += displacement;
    case_.kernel.accesses.push_back(access);
    const Type type = op == Op::load ? register_type(access.storage) : Type::none;
    return values_.emit(op, type, value, no_value, no_value, std::ssize(case_.kernel.accesses) - 1);
  }

  int choose_width() { return values_.one_of({1, 1, 1, values_.between(2, 6), values_.between(2, 25)}); }

  void add_loads() {
    const int width = choose_width();
    const Access access = new_access(Op::load, storage_for(values_.number_type()), width);
    for (int i = 0; i < width; ++i) {
      if (i == 0 || !values_.one_in(10))
        values_.visible.push_back(emit_access(Op::load, access, i, no_value));
    }
  }

  /// Stores a value, and beside it some others of its type.
  void add_stores(ValueId value, int width) {
    if (values_.type_of(value) == Type::mask) {
      const Type type = values_.one_of({Type::i32, Type::i64});
      const ValueId one = values_.constant(type, 1);
      value = values_.emit(Op::select, type, value, one, values_.constant(type, 2));
    }
    const Type type = values_.type_of(value);
    const Storage storage = storage_for(type);
    const bool adds = !recipe_.is_derivative && byte_size(storage) >= 4 && values_.one_in(12);
    const Op op = adds ? Op::accumulate : Op::store;
    const Access access = new_access(op, storage, width);
    for (int i = 0; i < width; ++i) emit_access(op, access, i, i == 0 ? value : values_.pick(type));
  }

  std::vector<ValueId> add_cells() {
    std::vector<ValueId> initial(values_.one_of({1, 2, values_.between(1, 40)}));
    for (ValueId& value : initial)
      value = values_.pick(values_.one_in(6) ? Type::mask : values_.number_type());
    std::vector<ValueId> cells;
    for (const ValueId value : initial)
      cells.push_back(values_.emit(Op::cell, values_.type_of(value), value));
    return cells;
  }

  ValueId get(ValueId cell) { return values_.emit(Op::get, values_.type_of(cell), cell); }
  void set(ValueId cell, ValueId value) { values_.emit(Op::set, Type::none, cell, value); }

  /// Cells change only where `wanted` holds, so it does not matter which other lanes share the vector.
  void add_region_body(const std::vector<ValueId>& cells, ValueId wanted, int operations, int depth) {
    for (const ValueId cell : cells) values_.visible.push_back(get(cell));
    add_operations(operations, depth + 1);
    for (const ValueId cell : cells) {
      const Type type = values_.type_of(cell);
      const ValueId next = values_.pick(type);
      set(cell, wanted == no_value ? next : values_.emit(Op::select, type, wanted, next, get(cell)));
    }
  }

  void add_region(int operations, int depth) {
    const Op op = values_.one_of({Op::loop, Op::if_any, Op::if_any, Op::repeat});
    const ValueId low_bits = with_constant(Op::bit_and, values_.pick(Type::i32), op == Op::repeat ? 3 : 15);
    const ValueId condition =
        values_.one_in(2) ? with_constant(Op::equal, low_bits, 9) : values_.pick(Type::mask);
    const std::vector<ValueId> cells = add_cells();
    const std::size_t outer_values = values_.visible.size();
    ValueId again = no_value;
    if (op == Op::loop) {
      const ValueId begin = index(1);
      add_counter(values_.emit(op, Type::index, begin, number(values_.between(0, 4))));
      add_region_body(cells, no_value, operations, depth);
    } else if (op == Op::if_any) {
      values_.emit(op, Type::none, condition);
      add_region_body(cells, condition, operations, depth);
    } else {
      const ValueId passes = values_.emit(Op::cell, Type::i32, low_bits);
      values_.emit(op, Type::none);
      const ValueId left = get(passes);
      add_region_body(cells, with_constant(Op::not_equal, left, 0), operations, depth);
      set(passes, with_constant(Op::max, with_constant(Op::sub, left, 1), 0));
      again = with_constant(Op::not_equal, get(passes), 0);
    }
    values_.emit(Op::end, Type::none, again);
    values_.visible.resize(outer_values);
    for (const ValueId cell : cells) values_.visible.push_back(get(cell));
  }

  void add_operations(int count, int depth) {
    for (int done = 0; done < count; ++done) {
      if (recipe_.has_regions && depth < deepest_region && values_.one_in(10)) {
        const int inner = values_.between(0, count - done);
        add_region(inner, depth);
        done += inner;
      } else if (row_ != no_value && values_.one_in(20)) {
        add_loads();
      } else {
        values_.add_operation();
      }
    }
  }

  void add_body() {
    for (int i = values_.between(1, 3); i > 0; --i) add_loads();
    const auto first = static_cast<int>(values_.visible.size()) - 1;
    add_operations(recipe_.operations, 0);
    const auto last = static_cast<int>(values_.visible.size()) - 1;
    add_stores(values_.visible[last], choose_width());
    for (int i = recipe_.operations / (recipe_.is_derivative ? 20 : 4); i > 0; --i) {
      add_stores(values_.visible[values_.between(first, last)], recipe_.is_derivative ? 1 : choose_width());
    }
  }

  /// A total whose terms may be combined in any order.
  struct Reduction {
    Op op;
    ValueId cell;
  };

  Reduction start_reduction() {
    const Type type = values_.one_in(5) ? Type::mask : values_.number_type();
    Op op = values_.one_of({Op::bit_and, Op::bit_or});
    if (is_float(type)) op = values_.one_of({Op::add, Op::min, Op::max});
    if (type == Type::i32 || type == Type::i64) op = values_.one_of({Op::add, Op::mul, Op::min, Op::max, op});
    const int identity = op == Op::mul || op == Op::bit_and ? 1 : 0;
    return {op, values_.emit(Op::cell, type, values_.constant(type, identity))};
  }

  void add_term(const Reduction& reduction) {
    const Type type = values_.type_of(reduction.cell);
    ValueId term = values_.pick(is_float(type) ? Type::i32 : type);
    if (is_float(type))
      term = values_.emit(Op::convert, type, with_constant(Op::shift_right_arithmetic, term, 24));
    if (reduction.op == Op::mul) term = with_constant(Op::bit_or, term, 1);
    set(reduction.cell, values_.emit(reduction.op, type, get(reduction.cell), term));
  }

  void add_vector_loop() {
    std::vector<Reduction> reductions(values_.one_of({0, 0, 1, values_.between(1, 12)}));
    for (Reduction& reduction : reductions) reduction = start_reduction();
    const std::size_t outer_values = values_.visible.size();
    hoisted_lane_ = values_.emit(Op::lane, values_.one_of({Type::i32, Type::i64}));
    const ValueId begin = values_.emit(Op::range_begin, Type::index);
    column_ = values_.emit(Op::vector_loop, Type::index, begin, values_.emit(Op::range_end, Type::index));
    values_.visible.push_back(position(values_.one_of({Type::i32, Type::i64})));
    add_body();
    for (const Reduction& reduction : reductions) add_term(reduction);
    values_.emit(Op::end, Type::none);
    values_.visible.resize(outer_values);
    column_ = no_value;
    for (const auto& [op, cell] : reductions) {
      const Type type = values_.type_of(cell);
      const ValueId total =
          values_.emit(Op::fold_lanes, type, get(cell), no_value, no_value, static_cast<int>(op));
      values_.visible.push_back(total);
      add_stores(total, values_.between(1, 3));
      if (type == Type::i64) add_counter(values_.emit(Op::to_index, Type::index, total));
    }
  }

  KernelRecipe recipe_;
  KernelCase case_;
  RandomValues values_;
  int rows_;
  ValueId row_ = no_value;
  ValueId column_ = no_value;
  ValueId hoisted_lane_ = no_value;
};

}  // namespace

KernelCase random_kernel(std::uint64_t seed, const KernelRecipe& recipe) {
  return Generator(seed, recipe).generate();
}

}  // namespace jacana::testing
