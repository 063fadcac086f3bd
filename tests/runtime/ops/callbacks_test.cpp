#include "tests/support/catch.hpp"
#include "tests/support/tensors.hpp"

using namespace jacana;

TEST_CASE("a callback reads a slice at a traced offset", "[callbacks]") {
  const auto on_host = [](const Tensor& pair) { return Tensor((10 * pair[0].item()) + pair[1].item()); };
  const Function f = jit([&](const Tensor& x, const Tensor& i) {
    return pure_callback(on_host, {x[0]}, {index(x, {TensorSlice{i, i + 2}})});
  });
  const Tensor x = asarray({1.0, 2.0, 3.0});
  CHECK(Tensor(f(x, 1)).item() == 23);
  CHECK_THROWS_AS(eval(f(x, 2)), IndexError);
  CHECK_THROWS_AS(pure_callback(on_host, {x[0], x[0]}, {x}), TypeError);
  CHECK_THROWS_AS(debug_print("{} and {}", {x}), ValueError);
}
