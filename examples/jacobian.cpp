// The Jacobian of polar coordinates, from a compiled function and from a tape.
#include <iostream>
#include <jacana/jacana.hpp>

namespace jc = jacana;

jc::Tensor cartesian(const jc::Tensor& polar) { return polar[0] * jc::stack({cos(polar[1]), sin(polar[1])}); }

int main() {
  const jc::Tensor polar = jc::asarray({2.0, 0.5});
  const jc::Tensor compiled = jc::jit(jc::jacobian(cartesian))(polar);
  std::cout << compiled << '\n';

  jc::Tape tape;
  tape.watch(polar);
  const jc::Tensor point = cartesian(polar);
  std::cout << tape.jacobian(point, polar).value() << '\n';
}
