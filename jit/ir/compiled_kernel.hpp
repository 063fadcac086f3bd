#pragma once

#include <cstdint>
#include <string_view>

namespace jacana::ir {

/// What runs kernels on the CPU, narrowest first.
enum class Isa : std::uint8_t { portable, avx2, avx512 };

constexpr std::string_view to_string(Isa isa) {
  if (isa == Isa::portable) return "portable";
  return isa == Isa::avx2 ? "avx2" : "avx512";
}

/// A kernel that a back end has made ready to run. Immutable, so threads may share it.
class CompiledKernel {
 public:
  virtual ~CompiledKernel() = default;

  /// `arguments` holds pointers and integers alike; `begin` and `end` are `range_begin` and `range_end`.
  /// The caller has set rounding to nearest and switched off the flushing of subnormals.
  virtual void run(const std::int64_t* arguments, std::int64_t begin, std::int64_t end) const = 0;
  /// Takes now the memory and the code that any later run could need.
  virtual void rehearse() const {}
  /// Whether a run now would be the interpreter's.
  virtual bool interpreted() const { return false; }
};

}  // namespace jacana::ir
