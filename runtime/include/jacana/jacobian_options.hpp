#pragma once

#include <cstdint>

namespace jacana {

/// How the rows, or columns, of a Jacobian are computed.
enum class Vectorize : std::uint8_t {
  automatic,  ///< Batched, in chunks that fit the memory limit, looping only over what cannot be batched.
  on,         ///< Batched; throws if some operation cannot be.
  off,        ///< One at a time, in a rolled loop.
};

enum class Mode : std::uint8_t {
  automatic,  ///< The cheaper of those that can run.
  forward,
  reverse,
};

/// What a source gets when the target does not depend on it.
enum class Unconnected : std::uint8_t { none, zero };

}  // namespace jacana
