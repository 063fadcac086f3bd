#pragma once

#include <cstdint>

namespace jacana::base {

/// While it lives, this thread rounds to nearest, keeps subnormals and does not trap.
class IeeeMode {
 public:
  IeeeMode();
  IeeeMode(const IeeeMode&) = delete;
  IeeeMode& operator=(const IeeeMode&) = delete;
  ~IeeeMode();

 private:
  std::uint64_t saved_;
};

}  // namespace jacana::base
