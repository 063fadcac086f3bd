#include "tests/support/catch.hpp"
#include "tests/support/tensors.hpp"

namespace jacana::testing {
namespace {

constexpr std::array paths = {Vectorize::on, Vectorize::off, Vectorize::automatic};

TEST_CASE("a Jacobian has its source's dtype on every path", "[tape]") {
  const auto source = GENERATE(float16, bfloat16, float32, float64, complex64, complex128);
  const auto target = GENERATE(float16, bfloat16, float32, float64, complex64, complex128);
  const auto n = GENERATE(0, 1, 5, 17);
  CAPTURE(source, target, n);
  // Small integers and their doubles are exact in every dtype.
  const Tensor x = astype(arange(n), source);
  const Tensor idle = ones({n, 2}, {.dtype = source});
  Tape tape({.persistent = true});
  tape.watch(x);
  tape.watch(idle);
  const Tensor y = square(astype(real(x), target));
  tape.stop();
  for (const Vectorize vectorize : paths) {
    const Tensor jacobian = tape.jacobian(y, x, {.vectorize = vectorize}).value_or(Tensor{});
    CHECK(difference(jacobian, astype(2 * arange(n) * eye(n), source)) == "");
    CHECK(difference(tape.batch_jacobian(y, x, {.vectorize = vectorize}), 2 * x) == "");
    CHECK(difference(tape.batch_jacobian(y, idle, {.vectorize = vectorize}), zeros_like(idle)) == "");
    CHECK_FALSE(tape.jacobian(y, idle, {.vectorize = vectorize}).has_value());
  }
}

TEST_CASE("sources of several dtypes each get their own, and a repeated one counts once", "[tape]") {
  const Tensor a = asarray({1.0, 2.0}, {.dtype = float16});
  const Variable b(asarray({3.0, 4.0}));
  for (const Vectorize vectorize : paths) {
    Tape tape;
    tape.watch(a);
    const Tensor y = a * b * b;
    const Derivatives found = tape.jacobian(y, Sources{a, b, a}, {.vectorize = vectorize});
    CHECK(difference(found[0].value_or(0), astype(asarray({9.0, 16.0}) * eye(2), float16)) == "");
    CHECK(difference(found[1].value_or(0), asarray({6.0, 16.0}) * eye(2)) == "");
    CHECK(difference(found[2].value_or(0), found[0].value_or(1)) == "");
  }
}

TEST_CASE("a source may be an intermediate of another", "[tape]") {
  const Tensor x = asarray(3.0);
  Tape tape;
  tape.watch(x);
  const Tensor h = x * x;
  const Derivatives found = tape.gradient(h * x, Sources{h, x});
  CHECK(found[0].value_or(0).item() == 3);
  CHECK(found[1].value_or(0).item() == 27);
}

TEST_CASE("tapes nest, and the loop can be differentiated", "[tape]") {
  const Tensor x = asarray({2.0, -3.0});
  for (const Vectorize vectorize : paths) {
    Tape outer;
    outer.watch(x);
    Tape inner;
    inner.watch(x);
    const Tensor first = inner.jacobian(x * x * x, x, {.vectorize = vectorize}).value_or(0);
    CHECK(doubles(outer.gradient(first, x).value_or(0)) == Doubles{12, -18});
  }
}

TEST_CASE("the gradient of a real loss by a complex source is dL/da + i dL/db", "[tape]") {
  const Tensor z = asarray(std::complex(3.0, -2.0));
  const Tensor gradient = grad([](const Tensor& u) { return real(u) * square(imag(u)); })(z);
  CHECK(gradient.item<std::complex<double>>() == std::complex(4.0, -12.0));
  for (const Mode mode : {Mode::forward, Mode::reverse}) {
    const Tensor slope = jacobian(square, {.mode = mode, .holomorphic = true})(z);
    CHECK(slope.item<std::complex<double>>() == std::complex(6.0, -4.0));
  }
}

TEST_CASE("a refused request leaves a tape whole, and a granted one uses it up", "[tape][errors]") {
  const Tensor x = asarray({1.0, 2.0});
  Tape tape;
  CHECK_THROWS_AS(tape.watch(arange(3)), TypeError);
  tape.watch(x);
  const Tensor y = x * x;
  CHECK_THROWS_AS(tape.gradient(y, arange(2)), TypeError);
  CHECK_THROWS_AS(tape.gradient(y, x, {.output_gradients = ones({3})}), ShapeError);
  CHECK_THROWS_AS(tape.gradient(y, x, {.output_gradients = ones({2}, {.dtype = float32})}), TypeError);
  CHECK_THROWS_AS(tape.jacobian(y, x, {.chunk_size = 0}), ValueError);
  CHECK_THROWS_AS(tape.batch_jacobian(sum(y), x), ShapeError);
  CHECK_THROWS_AS(tape.batch_jacobian(sum(y), Sources{}), ShapeError);
  CHECK(doubles(tape.gradient(y, x).value_or(0)) == Doubles{2, 4});
  CHECK_THROWS_AS(tape.gradient(y, x), ValueError);
}

TEST_CASE("a rule that cannot be batched gets one readable row at a time", "[tape]") {
  const auto forward = [](const Tensors& x) { return ForwardResult{{x[0] * 3}, {}}; };
  const auto backward = [](const Tensors& /*saved*/, const Tensors& dy) {
    Doubles row = doubles(dy[0]);
    for (double& value : row) value *= 3;
    return Tensors{asarray(row)};
  };
  const Function triple = custom_vjp(forward, backward, {.batchable = false});
  const Tensor x = ones({4});
  CHECK_THROWS_AS(jacobian(triple, {.vectorize = Vectorize::on})(x), ValueError);
  CHECK_THROWS_AS(jacobian(triple, {.mode = Mode::forward})(x), TypeError);
  reset_stats();
  CHECK(difference(jacobian(triple, {.vectorize = Vectorize::off})(x), 3 * eye(4)) == "");
  CHECK(stats().loop_fallbacks == 0);
  CHECK(difference(jit(jacobian(triple))(x), 3 * eye(4)) == "");
  CHECK(stats().loop_fallbacks == 1);
  CHECK(difference(jacobian(vmap(triple))(ones({2, 2})), reshape(3 * eye(4), {2, 2, 2, 2})) == "");
}

}  // namespace
}  // namespace jacana::testing
