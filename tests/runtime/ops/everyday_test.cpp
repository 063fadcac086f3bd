#include "jacana/everyday.hpp"

#include "jacana/schedules.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/tensors.hpp"

using namespace jacana;

TEST_CASE("blocks are written in nested braces", "[everyday]") {
  const Tensor column = reshape(asarray({5.0, 6.0}), {2, 1});
  const Tensor joined = block({{eye(2), column}, {asarray({7.0, 8.0, 9.0})}});
  CHECK(joined.shape() == Shape{3, 3});
  CHECK(joined.to_vector<double>() == std::vector<double>{1, 0, 5, 0, 1, 6, 7, 8, 9});
  CHECK(block({{column}, {column}}).shape() == Shape{4, 1});
}

TEST_CASE("an optimizer takes Variables in braces, or groups with a schedule", "[everyday][optim]") {
  const Variable a(1.0);
  const Variable b(1.0);
  CHECK(optim::SGD({a}).lr().ndim() == 0);
  const optim::SGD optimizer(optim::Groups<optim::SGDOptions>{{{a}, 0.5}, {{b}, 0.25, {.weight_decay = 1}}});
  const optim::ExponentialLR schedule(optimizer, 0.5);
  schedule.step();
  a.set_grad(Tensor(1.0));
  b.set_grad(Tensor(1.0));
  optimizer.step();
  CHECK(a.value().item() == 0.75);
  CHECK(b.value().item() == 0.75);
}
