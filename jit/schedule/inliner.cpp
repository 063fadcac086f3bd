#include "jit/schedule/inliner.hpp"

#include "jit/analysis/layout.hpp"
#include "jit/schedule/addressing.hpp"

namespace jacana::passes {

using namespace ir;

/// Records the instructions of one kernel again.
class Inliner::Replay {
 public:
  Replay(Inliner& out, const Launch& launch, const Footprint& footprint)
      : out_(out), builder_(out.builder_), launch_(launch), kernel_(launch.kernel), footprint_(footprint) {}

  void run(std::map<SlotId, Home>& homes, Range range) {
    homes_.resize(launch_.arguments.size());
    for (const SlotUse& use : launch_.buffers) homes_[use.argument] = &homes.at(use.slot);
    if (launch_.local_bytes > 0) {
      local_ = out_.take_local(launch_.local_bytes);
      homes_[launch_.local_argument] = &local_;
    }
    range_ = range;
    values_.reserve(kernel_.instructions.size());
    for (ValueId id = 0; id < std::ssize(kernel_.instructions); ++id) values_.push_back(record(id));
  }

  Access moved(Access access, const Home& home) {
    for (ValueId* operand : {&access.offset, &access.stride, &access.lane_offset, &access.mask, &access.base})
      *operand = value(*operand).id;
    if (access.base == no_value) access = out_.placed(access, home);
    access.buffer = out_.buffer_argument(home.slot);
    const std::int64_t stride = home.lane_bytes / byte_size(access.storage);
    if (stride > most_unrolled) access.stride = out_.number(stride).id;
    if (stride > 0 && stride <= most_unrolled) access.constant_stride = stride;
    return access;
  }

 private:
  /// Outside `run`, it records just the index arithmetic that the value needs.
  Scalar value(ValueId id) {
    if (id == no_value) return {};
    return id < std::ssize(values_) ? values_[id] : record(id);
  }

  Scalar record(ValueId id) {
    const Instruction& instruction = kernel_.instructions[id];
    const auto [op, type, operands, immediate] = instruction;
    if (opens_region(op)) return open_region(id);
    if (is_memory(op)) return access_memory(instruction);
    const Scalar a = value(operands[0]);
    const Scalar b = value(operands[1]);
    switch (op) {
      case Op::constant: return builder_.from_bits(type, immediate);
      case Op::argument: return argument(immediate);
      case Op::range_begin: return range_.begin ? range_.begin : builder_.index(0);
      case Op::range_end: return range_.end ? range_.end : out_.number(launch_.parallel_extent);
      case Op::address: return out_.address_of(*homes_[immediate], a);
      case Op::lookup: return builder_.lookup(kernel_.tables[immediate], a);
      case Op::cell: return builder_.cell(a);
      case Op::get: return builder_.get(a);
      case Op::set: builder_.set(a, b); return {};
      case Op::barrier:
      case Op::poll:
      case Op::call: builder_.effect(op, immediate, a, b); return {};
      case Op::end:
        if (!is_shared_.back()) builder_.end_loop(a && out_.repeating_ ? a & out_.repeating_ : a);
        is_shared_.pop_back();
        return {};
      default: return builder_.emit(op, type, a, b, value(operands[2]), immediate);
    }
  }

  Scalar argument(std::int64_t number) {
    const auto callee = std::ranges::find(launch_.callees, number, &Callee::argument);
    return callee == launch_.callees.end() ? out_.number(launch_.arguments[number]) : out_.adopt(*callee);
  }

  Scalar open_region(ValueId id) {
    const auto [op, type, operands, immediate] = kernel_.instructions[id];
    const auto shared = std::ranges::find(footprint_.shared_loops, id);
    is_shared_.push_back(shared != footprint_.shared_loops.end());
    if (is_shared_.back()) return out_.shared_counters_[shared - footprint_.shared_loops.begin()];
    if (type == Type::index) return builder_.begin_loop(op, value(operands[0]), value(operands[1]));
    builder_.begin_region(value(operands[0]), static_cast<Frequency>(immediate));
    return {};
  }

  Scalar access_memory(const Instruction& instruction) {
    const Access& access = kernel_.accesses[instruction.immediate];
    Home& home = *homes_[access.buffer];
    const Position* position = home.forwards ? &footprint_.positions[instruction.immediate] : nullptr;
    if (instruction.op == Op::load) {
      const auto known = position != nullptr ? home.registers.find(*position) : home.registers.end();
      return known != home.registers.end() ? known->second : out_.load(moved(access, home), home);
    }
    const Scalar stored = value(instruction.operands[0]);
    if (position != nullptr) home.registers[*position] = stored;
    if (home.in_memory) out_.store(moved(access, home), stored, instruction.op);
    return {};
  }

  Inliner& out_;
  ScalarBuilder& builder_;
  const Launch& launch_;
  const Kernel& kernel_;
  const Footprint& footprint_;
  Range range_;
  /// By launch argument.
  std::vector<Home*> homes_;
  Home local_;
  Scalars values_;
  /// For each open region.
  std::vector<bool> is_shared_;
};

Scalar Inliner::number(std::int64_t value) {
  constexpr std::int64_t largest_fixed = 1 << 24;
  return std::abs(value) <= (fixes_extents_ ? largest_fixed : longest_short_axis) ? builder_.index(value)
                                                                                  : argument(value);
}

Scalar Inliner::argument(std::int64_t value) {
  const auto [entry, added] = numbers_.try_emplace(value, launch_.arguments.size());
  if (added) launch_.arguments.push_back(value);
  return builder_.emit(Op::argument, Type::index, {}, {}, {}, entry->second);
}

Home Inliner::take_local(std::int64_t bytes) {
  constexpr std::int64_t cache_line = 64;
  const Home home{.offset = number(launch_.local_bytes), .ordered = true};
  launch_.local_bytes += std::max(cache_line, (bytes + cache_line - 1) / cache_line * cache_line);
  return home;
}

Scalar Inliner::open_parallel_loop(Op kind, std::int64_t extent) {
  launch_.parallel_extent = extent;
  launch_.alignment = kind == Op::vector_loop ? vector_alignment : 1;
  launch_.independent_extents = {extent};
  return builder_.begin_loop(kind, builder_.emit(Op::range_begin, Type::index),
                             builder_.emit(Op::range_end, Type::index));
}

void Inliner::open_shared_loops(const Shape& extents) {
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const Op kind = i + 1 == extents.size() ? Op::vector_loop : Op::loop;
    shared_counters_.push_back(i == 0 ? open_parallel_loop(kind, extents[0])
                                      : builder_.begin_loop(kind, builder_.index(0), number(extents[i])));
  }
  launch_.independent_extents = extents;
}

int Inliner::buffer_argument(SlotId slot) {
  const auto next = static_cast<int>(launch_.arguments.size());
  if (slot == local_slot) {
    if (launch_.local_argument >= 0) return launch_.local_argument;
    launch_.local_argument = next;
  } else {
    const auto [entry, added] = buffers_.try_emplace(slot, next);
    if (!added) return entry->second;
    launch_.buffers.push_back({slot, false, next});
  }
  launch_.arguments.push_back(0);
  return next;
}

Scalar Inliner::address_of(const Home& home, Scalar bytes) {
  if (!bytes) bytes = builder_.index(0);
  if (home.offset) bytes = bytes + home.offset;
  return builder_.emit(Op::address, Type::index, bytes, {}, {}, buffer_argument(home.slot));
}

Access Inliner::placed(Access access, const Home& home) {
  access.buffer = buffer_argument(home.slot);
  if (!home.offset) return access;
  // One pointer then serves all that lies at a fixed place in local memory.
  const auto fixed = builder_.constant_bits(home.offset);
  if (fixed) access.displacement += static_cast<std::int64_t>(*fixed) / byte_size(access.storage);
  access.base = address_of(fixed ? Home{home.slot} : home).id;
  return access;
}

Access Inliner::moved(const Launch& launch, const Footprint& footprint, std::size_t access,
                      const Home& home) {
  return Replay(*this, launch, footprint).moved(launch.kernel.accesses[access], home);
}

Scalar Inliner::load(const Access& access, const Home& home) { return builder_.load(access, home.ordered); }

void Inliner::store(const Access& access, Scalar value, Op op) {
  builder_.accumulate(access, value, op);
  if (access.buffer != launch_.local_argument)
    std::ranges::lower_bound(launch_.buffers, access.buffer, {}, &SlotUse::argument)->written = true;
}

void Inliner::copy(const Home& to, const Home& from, const TensorType& type) {
  if (type.bytes() == 0) return;
  const Storage storage = type.dtype == float16 ? Storage::u16 : storage_of(type.dtype);
  builder_.effect(Op::barrier);
  const std::int64_t count = type.bytes() / byte_size(storage);
  // One vector loop would make a kernel of scalars work on whole vectors throughout.
  const bool in_lanes = count > most_unrolled / 4;
  const Scalar i =
      builder_.begin_loop(in_lanes ? Op::vector_loop : Op::loop, builder_.index(0), number(count));
  const Access access{.storage = storage, .offset = i.id, .constant_stride = in_lanes ? 1 : 0};
  store(placed(access, to), load(placed(access, from), from));
  builder_.end_loop();
}

Scalar Inliner::adopt(Callee callee) {
  callee.argument = static_cast<int>(launch_.arguments.size());
  launch_.arguments.push_back(0);
  launch_.callees.push_back(std::move(callee));
  return builder_.emit(Op::argument, Type::index, {}, {}, {}, launch_.callees.back().argument);
}

void Inliner::call(Callee callee, const Scalars& table) {
  const Home home = take_local(std::ssize(table) * 8);
  Access entry = first(home, Storage::i64);
  for (const Scalar& word : table) {
    store(entry, builder_.emit(Op::splat, Type::i64, word));
    ++entry.displacement;
  }
  builder_.effect(Op::call, 0, adopt(std::move(callee)), address_of(home));
}

void Inliner::add(const Step& step, const Footprint& footprint, std::map<SlotId, Home>& homes) {
  add(step, footprint, homes, {});
}

void Inliner::add_piece(const Step& step, std::map<SlotId, Home>& homes, Scalar tile, std::int64_t length) {
  const auto* launch = std::get_if<Launch>(&step);
  const std::int64_t extent =
      launch != nullptr ? launch->parallel_extent : std::get<ProductStep>(step).parallel_extent;
  const Scalar begin = tile * number(length);
  add(step, {}, homes, {begin, min(begin + number(length), argument(extent)), length});
}

void Inliner::add(const Step& step, const Footprint& footprint, std::map<SlotId, Home>& homes, Range range) {
  const std::vector<SlotUse> uses = slots_of(step);
  const auto* launch = std::get_if<Launch>(&step);
  const auto is_ordered = [&](const SlotUse& use) {
    return homes.at(use.slot).in_memory && homes.at(use.slot).ordered;
  };
  if (launch == nullptr || launch->local_bytes > 0 || std::ranges::any_of(uses, is_ordered))
    builder_.effect(Op::barrier);
  for (const SlotUse& use : uses) {
    const Home& home = homes.at(use.slot);
    if (!use.written || !home.in_memory || home.slot == local_slot) continue;
    // A callee may be what writes it.
    const int argument = buffer_argument(home.slot);
    std::ranges::lower_bound(launch_.buffers, argument, {}, &SlotUse::argument)->written = true;
  }
  if (launch != nullptr) {
    launch_.has_control_flow = launch_.has_control_flow || launch->has_control_flow;
    return Replay(*this, *launch, footprint).run(homes, range);
  }
  Scalars table;
  for (const SlotUse& use : uses) table.push_back(address_of(homes.at(use.slot)));
  if (const auto* host = std::get_if<ProcedureStep>(&step)) {
    return call({.routine = std::get<Call>(host->procedure.kind).routine,
                 .inputs = host->inputs.size(),
                 .outputs = host->results.size()},
                table);
  }
  ProductStep product = std::get<ProductStep>(step);
  product.a.slot = 0;
  product.b.slot = 1;
  product.result = 2;
  if (range.piece > 0) table.insert(table.end(), {range.begin, range.end});
  call({.product = std::move(product), .piece = range.piece}, table);
}

Launch Inliner::finish(double cycles) {
  for (std::size_t i = 0; i < shared_counters_.size(); ++i) builder_.end_loop();
  launch_.kernel = builder_.finish();
  launch_.cycles = cycles;
  if (launch_.local_argument < 0) launch_.local_bytes = 0;
  return std::move(launch_);
}

}  // namespace jacana::passes
