#include "runtime/collectives/checksum.hpp"

#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/reduction.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::distribute {
namespace {

using ir::Scalar;

Scalar times(Scalar x, std::uint64_t odd) { return x * x.builder->from_bits(ir::Type::i64, odd); }

/// The finaliser of SplitMix64: one to one, and each bit changes half of the others.
Scalar mixed(Scalar x) {
  x = times(x ^ shift_right_logical(x, 30), 0xbf58476d1ce4e5b9);
  x = times(x ^ shift_right_logical(x, 27), 0x94d049bb133111eb);
  return x ^ shift_right_logical(x, 31);
}

/// Arguments: an element and its position.
ir::Element hashed(std::span<const ir::Element> x, DType result) {
  const auto bits = [](Scalar part) { return bitcast(convert(part, ir::Type::f64), ir::Type::i64); };
  const Scalar hash = mixed(bits(x[0].real) + times(x[1].real, 0x9e3779b97f4a7c15));
  return {result, x[0].imag ? mixed(hash + bits(x[0].imag)) : hash};
}

constexpr ops::ElementwiseRule hash_rule{{"checksum", 16, hashed}};

}  // namespace

Tensor checksum_of(const Tensors& tensors) {
  Tensors terms;
  std::int64_t start = 0;
  for (const Tensor& x : tensors) {
    const Tensor positions = ops::iota(x.size()) + start;
    terms.push_back(sum(ops::apply(hash_rule, int64, {ops::reshaped(x, {x.size()}), positions})));
    start += x.size();
  }
  const Tensor total = sum(stack(terms));
  return astype(stack({bitwise_right_shift(total, 32), total & 0xffffffffLL}), float64);
}

}  // namespace jacana::distribute
