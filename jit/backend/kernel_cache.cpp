#include "jit/backend/kernel_cache.hpp"

namespace jacana::backend {
namespace {

std::int64_t pack(std::int32_t high, std::int32_t low) {
  return static_cast<std::int64_t>((static_cast<std::uint64_t>(high) << 32) |
                                   static_cast<std::uint32_t>(low));
}

}  // namespace

ir::Key key_of(const ir::Kernel& kernel, ir::Key key) {
  key.insert(key.end(),
             {std::ssize(kernel.instructions), std::ssize(kernel.accesses), kernel.overwrites_input ? 1 : 0});
  key.reserve(key.size() + (3 * kernel.instructions.size()) + (5 * kernel.accesses.size()));
  for (const auto& [op, type, operands, immediate] : kernel.instructions) {
    const int kind = (static_cast<int>(op) << 8) | static_cast<int>(type);
    key.insert(key.end(), {pack(kind, operands[0]), pack(operands[1], operands[2]), immediate});
  }
  for (const ir::Access& access : kernel.accesses) {
    key.insert(key.end(), {pack(access.buffer, static_cast<int>(access.storage)), access.base,
                           pack(access.offset, access.stride), pack(access.lane_offset, access.mask),
                           access.displacement, access.constant_stride});
  }
  for (const ir::Table& table : kernel.tables) {
    key.push_back(pack(static_cast<int>(table.type), static_cast<std::int32_t>(table.entries.size())));
    key.insert(key.end(), table.entries.begin(), table.entries.end());
  }
  return key;
}

}  // namespace jacana::backend
