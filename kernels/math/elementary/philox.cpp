#include "kernels/math/elementary/philox.hpp"

namespace jacana::kernels {

using ir::Scalar;

std::array<Scalar, 4> philox(std::array<Scalar, 4> counter, std::array<Scalar, 2> key) {
  const auto word = [&](std::uint32_t bits) { return key[0].builder->from_bits(ir::Type::i32, bits); };
  const auto high_product = [](Scalar a, Scalar b) { return binary(ir::Op::mul_high_unsigned, a, b); };
  const Scalar first_factor = word(0xD2511F53);
  const Scalar second_factor = word(0xCD9E8D57);
  for (int round = 0; round < 10; ++round) {
    counter = {high_product(counter[2], second_factor) ^ counter[1] ^ key[0], counter[2] * second_factor,
               high_product(counter[0], first_factor) ^ counter[3] ^ key[1], counter[0] * first_factor};
    key = {key[0] + word(0x9E3779B9), key[1] + word(0xBB67AE85)};
  }
  return counter;
}

}  // namespace jacana::kernels
