#include "jit/cpu/interpreter/interpreter.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "jit/backend/executable.hpp"
#include "jit/base/half.hpp"
#include "jit/base/interrupt.hpp"
#include "jit/base/scratch_pool.hpp"
#include "jit/kernel/evaluate.hpp"

namespace jacana::portable {
namespace {

using ir::Access;
using ir::Instruction;
using ir::no_value;
using ir::Op;
using ir::Storage;
using ir::Type;
using ir::ValueId;

constexpr int lane_count = 16;
/// An index is kept in every lane, like any other value.
using Lanes = std::array<std::uint64_t, lane_count>;

template <class T>
T read_as(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

template <class T>
void write_as(std::byte* address, std::uint64_t bits) {
  const auto value = static_cast<T>(bits);
  std::memcpy(address, &value, sizeof(T));
}

std::uint64_t read(Storage storage, const std::byte* address) {
  switch (storage) {
    case Storage::i8: return static_cast<std::uint32_t>(std::int32_t{read_as<std::int8_t>(address)});
    case Storage::u8: return read_as<std::uint8_t>(address);
    case Storage::i16: return static_cast<std::uint32_t>(std::int32_t{read_as<std::int16_t>(address)});
    case Storage::u16: return read_as<std::uint16_t>(address);
    case Storage::f16:
      return std::bit_cast<std::uint32_t>(ir::from_float16_bits(read_as<std::uint16_t>(address)));
    case Storage::i32:
    case Storage::f32: return read_as<std::uint32_t>(address);
    default: return read_as<std::uint64_t>(address);
  }
}

void write(Storage storage, std::byte* address, std::uint64_t bits) {
  if (storage == Storage::f16)
    bits = ir::to_float16_bits(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  switch (ir::byte_size(storage)) {
    case 1: write_as<std::uint8_t>(address, bits); break;
    case 2: write_as<std::uint16_t>(address, bits); break;
    case 4: write_as<std::uint32_t>(address, bits); break;
    default: write_as<std::uint64_t>(address, bits); break;
  }
}

/// One run of a kernel.
class Interpreter {
 public:
  Interpreter(const ir::Kernel& kernel, const std::vector<ValueId>& region_ends,
              const std::int64_t* arguments, std::int64_t begin, std::int64_t end)
      : kernel_(kernel),
        region_ends_(region_ends),
        arguments_(arguments),
        begin_(begin),
        end_(end),
        values_(kernel.instructions.size() + 1, base::temporary_memory()),
        active_(contains(kernel, Op::vector_loop) ? lane_count : 1) {}

  void run(ValueId first, ValueId last) {
    for (ValueId id = first; id < last; ++id) {
      if (ir::opens_region(kernel_.instructions[id].op)) {
        run_region(id);
        id = region_ends_[id];
      } else {
        step(kernel_.instructions[id], value(id));
      }
    }
  }

 private:
  /// An absent value reads as zeros.
  Lanes& value(ValueId id) { return values_[id + 1]; }
  std::int64_t index(ValueId id) { return static_cast<std::int64_t>(value(id)[0]); }

  bool any(ValueId mask) {
    const Lanes& lanes = value(mask);
    return std::any_of(lanes.begin(), lanes.begin() + active_, [](std::uint64_t bit) { return bit != 0; });
  }

  void run_region(ValueId id) {
    const Instruction& opener = kernel_.instructions[id];
    const ValueId last = region_ends_[id];
    if (opener.op == Op::if_any) {
      if (any(opener.operands[0])) run(id + 1, last);
      return;
    }
    if (opener.op == Op::repeat) {
      run(id + 1, last);
      while (any(kernel_.instructions[last].operands[0])) run(id + 1, last);
      return;
    }
    const bool vector = opener.op == Op::vector_loop;
    const std::int64_t stop = index(opener.operands[1]);
    for (std::int64_t i = index(opener.operands[0]); i < stop; i += vector ? lane_count : 1) {
      if (vector) {
        in_vector_loop_ = true;
        active_ = static_cast<int>(std::min<std::int64_t>(lane_count, stop - i));
      }
      value(id).fill(i);
      run(id + 1, last);
    }
    if (vector) {
      in_vector_loop_ = false;
      active_ = lane_count;
    }
  }

  std::byte* address(const Access& access, int lane) {
    const std::int64_t position = index(access.offset) + access.displacement +
                                  (lane * (index(access.stride) + access.constant_stride)) +
                                  static_cast<std::int64_t>(value(access.lane_offset)[lane]);
    const std::int64_t start = access.base == no_value ? arguments_[access.buffer] : index(access.base);
    return std::bit_cast<std::byte*>(start + (position * ir::byte_size(access.storage)));
  }

  void access_memory(const Instruction& instruction, Lanes& result) {
    const Access& access = kernel_.accesses[instruction.immediate];
    const int lanes = instruction.op == Op::load || in_vector_loop_ ? active_ : 1;
    const Type type = ir::register_type(access.storage);
    for (int lane = 0; lane < lanes; ++lane) {
      std::byte* where = address(access, lane);
      std::uint64_t bits = value(instruction.operands[0])[lane];
      if (instruction.op == Op::load) {
        const bool wanted = access.mask == no_value || value(access.mask)[lane] != 0;
        result[lane] = wanted ? read(access.storage, where) : 0;
        continue;
      }
      if (instruction.op == Op::accumulate) {
        bits = ir::evaluate(Op::add, type, type, read(access.storage, where), bits, 0);
      }
      write(access.storage, where, bits);
    }
  }

  void fold_lanes(const Instruction& instruction, Lanes lanes, Lanes& result) const {
    const auto op = static_cast<Op>(instruction.immediate);
    for (int half = active_ / 2; half > 0; half /= 2) {
      for (int lane = 0; lane < half; ++lane) {
        lanes[lane] =
            ir::evaluate(op, instruction.type, instruction.type, lanes[lane], lanes[lane + half], 0);
      }
    }
    result.fill(lanes[0]);
  }

  void step(const Instruction& instruction, Lanes& result) {
    Lanes& a = value(instruction.operands[0]);
    const Lanes& b = value(instruction.operands[1]);
    const Lanes& c = value(instruction.operands[2]);
    if (ir::is_lanewise(instruction.op)) {
      const Type operand_type = kernel_.instructions[instruction.operands[0]].type;
      for (int lane = 0; lane < active_; ++lane) {
        result[lane] =
            ir::evaluate(instruction.op, instruction.type, operand_type, a[lane], b[lane], c[lane]);
      }
      return;
    }
    switch (instruction.op) {
      case Op::constant: result.fill(instruction.immediate); break;
      case Op::argument: result.fill(arguments_[instruction.immediate]); break;
      case Op::address: result.fill(arguments_[instruction.immediate] + a[0]); break;
      case Op::barrier: break;
      case Op::poll: base::poll_interrupt(); break;
      case Op::call:
        std::bit_cast<const backend::Executable*>(a[0])->launch(std::bit_cast<void* const*>(b[0]));
        break;
      case Op::range_begin: result.fill(begin_); break;
      case Op::range_end: result.fill(end_); break;
      case Op::splat:
      case Op::to_index: result.fill(a[0] & ir::all_ones(instruction.type)); break;
      case Op::fold_lanes: fold_lanes(instruction, a, result); break;
      case Op::cell:
      case Op::get: result = a; break;
      case Op::set: std::copy_n(b.begin(), active_, a.begin()); break;
      case Op::lane:
        for (int lane = 0; lane < lane_count; ++lane) result[lane] = lane;
        break;
      case Op::lookup: {
        const auto& entries = kernel_.tables[instruction.immediate].entries;
        for (int lane = 0; lane < active_; ++lane) result[lane] = entries[a[lane] & (entries.size() - 1)];
        break;
      }
      default: access_memory(instruction, result); break;
    }
  }

  const ir::Kernel& kernel_;
  const std::vector<ValueId>& region_ends_;
  const std::int64_t* arguments_;
  std::int64_t begin_;
  std::int64_t end_;
  std::pmr::vector<Lanes> values_;
  int active_;
  bool in_vector_loop_ = false;
};

class InterpretedKernel final : public ir::CompiledKernel {
 public:
  explicit InterpretedKernel(ir::Kernel kernel)
      : kernel_(std::move(kernel)), region_ends_(kernel_.instructions.size(), no_value) {
    std::vector<ValueId> open;
    for (ValueId id = 0; id < std::ssize(kernel_.instructions); ++id) {
      if (ir::opens_region(kernel_.instructions[id].op)) open.push_back(id);
      if (kernel_.instructions[id].op != Op::end) continue;
      region_ends_[open.back()] = id;
      open.pop_back();
    }
  }

  void run(const std::int64_t* arguments, std::int64_t begin, std::int64_t end) const override {
    Interpreter(kernel_, region_ends_, arguments, begin, end)
        .run(0, static_cast<ValueId>(region_ends_.size()));
  }

  void prepare() const override { Interpreter(kernel_, region_ends_, nullptr, 0, 0).run(0, 0); }
  bool interpreted() const override { return true; }

 private:
  ir::Kernel kernel_;
  std::vector<ValueId> region_ends_;
};

}  // namespace

std::unique_ptr<ir::CompiledKernel> interpret(ir::Kernel kernel) {
  return std::make_unique<InterpretedKernel>(std::move(kernel));
}

}  // namespace jacana::portable
