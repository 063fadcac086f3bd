#include "jit/source/packs.hpp"

#include "jit/base/hash.hpp"

namespace jacana::cuda {
namespace {

using namespace ir;

/// Accesses whose addresses differ by constants, by that constant.
using Stream = std::map<std::int64_t, Occurrence>;

std::map<Key, Stream> streams_of(const Kernel& kernel, int width) {
  std::map<Key, Stream> streams;
  std::vector<ValueId> regions = {no_value};
  for (ValueId id = 0; id < std::ssize(kernel.instructions); ++id) {
    const Instruction& instruction = kernel.instructions[id];
    if (opens_region(instruction.op)) regions.push_back(id);
    if (instruction.op == Op::end) regions.pop_back();
    if (instruction.op != Op::load && instruction.op != Op::store) continue;
    const Access& access = kernel.accesses[instruction.immediate];
    const bool gathers = access.lane_offset != no_value;
    const bool moves = access.constant_stride != 0 || gathers;
    if (!moves || access.mask != no_value || (gathers && instruction.op == Op::store)) continue;
    const bool in_step =
        !gathers && access.stride == no_value && kernel.instructions[regions.back()].op == Op::vector_loop;
    for (int lane = 0; lane < width; ++lane) {
      const Key key = {static_cast<int>(instruction.op),
                       regions.back(),
                       access.buffer,
                       access.base,
                       access.offset,
                       access.stride,
                       access.lane_offset,
                       access.constant_stride,
                       in_step ? -1 : lane};
      streams[key].try_emplace(access.displacement + (lane * access.constant_stride), Occurrence{lane, id});
    }
  }
  return streams;
}

/// The `length` occurrences from `first` on, if all are there.
Pack run_of(const Stream& stream, std::int64_t first, int length) {
  Pack pack;
  for (auto entry = stream.find(first); entry != stream.end() && entry->first == first + std::ssize(pack);) {
    pack.push_back((entry++)->second);
    if (std::ssize(pack) == length) return pack;
  }
  return {};
}

}  // namespace

std::map<Occurrence, Pack> find_packs(const Kernel& kernel, int width) {
  std::map<Occurrence, Pack> packs;
  for (const auto& [key, stream] : streams_of(kernel, width)) {
    const Access& access = kernel.accesses[kernel.instructions[stream.begin()->second.id].immediate];
    for (const int length : {4, 2}) {
      // Otherwise only some threads of a warp would be aligned, and it would run both paths.
      if (length * byte_size(access.storage) > 16 || width * access.constant_stride % length != 0) continue;
      for (const auto& [position, occurrence] : stream) {
        if (position % length != 0 || packs.contains(occurrence)) continue;
        const Pack pack = run_of(stream, position, length);
        for (const Occurrence& member : pack) packs.emplace(member, pack);
      }
    }
  }
  return packs;
}

}  // namespace jacana::cuda
