#include <thread>

#include "tests/support/catch.hpp"
#include "tests/support/tensors.hpp"

namespace jacana::testing {
namespace {

TEST_CASE("jit traces once for each signature and passes scalars at launch", "[jit]") {
  int traces = 0;
  const Function f = jit([&](const Tensor& x, const Tensor& rate) {
    ++traces;
    return x * rate;
  });
  const Tensor x = asarray({1.0F, 2.0F});
  CHECK(difference(f(x, 0.5), asarray({0.5F, 1.0F})) == "");
  CHECK(difference(f(x, 3.0), asarray({3.0F, 6.0F})) == "");
  CHECK(traces == 1);
  CHECK(f(astype(x, float64), 3.0)[0].dtype() == float64);
  CHECK(traces == 2);
}

TEST_CASE("a compiled function passes derivatives to what it closes over", "[jit]") {
  const Tensor weight = asarray(3.0);
  const Variable bias(2.0);
  const Function f = jit([&](const Tensor& x) { return (x * square(weight)) + square(bias); });
  CHECK(Tensor(f(asarray(1.0))).item() == 13);
  Tape tape;
  tape.watch(weight);
  const Derivatives found = tape.gradient(f(asarray(5.0)), Sources{weight, bias});
  CHECK(found[0].value_or(0).item() == 30);
  CHECK(found[1].value_or(0).item() == 4);
}

TEST_CASE("Variables stay live under jit, and a call that fails changes none", "[jit]") {
  const Variable total(asarray({0.0, 0.0}));
  const Tensor table = asarray({10.0, 20.0});
  const Function step = jit([&](const Tensor& position) {
    total.assign_add(1);
    return take(table, position) + total;
  });
  CHECK(doubles(step(asarray({0, 1}))) == Doubles{11, 21});
  CHECK(doubles(jit(step)(asarray({1, 1}))) == Doubles{22, 22});
  CHECK_THROWS_AS(step(asarray({0, 2})), IndexError);
  CHECK_THROWS_AS(vmap(step)(asarray({0, 1})), ValueError);
  CHECK(doubles(total) == Doubles{2, 2});
}

TEST_CASE("a traced tensor can be neither read nor kept", "[jit][errors]") {
  Tensor kept;
  const auto keep = [&](const Tensor& x) { return kept = x + 1; };
  jit(keep)(ones({2}));
  CHECK_THROWS_AS(kept * 2, ValueError);
  CHECK_THROWS_AS(jit([](const Tensor& x) { return Tensor(x.item()); })(ones({})), TypeError);
  CHECK_THROWS_AS(vmap([](const Tensor& x) { return index(x, {x > 0}); })(ones({2, 2})), TypeError);
}

TEST_CASE("threads share a compiled function", "[jit]") {
  const Function f = jit(grad([](const Tensor& x) { return sum(x * x); }));
  std::array<int, 4> right{};
  {
    std::vector<std::jthread> threads;
    for (int& count : right) {
      threads.emplace_back([&] {
        for (int i = 1; i <= 50; ++i)
          count += doubles(f(full({i % 7}, 1.0 * i))) == Doubles(i % 7, 2 * i) ? 1 : 0;
      });
    }
  }
  CHECK(right == std::array{50, 50, 50, 50});
}

TEST_CASE("jvp, vjp and linearize agree with the Jacobian", "[derivatives]") {
  const Function f = [](const Tensor& x) { return sin(x) * sum(x); };
  const Tensor x = random_tensor({3}, 1);
  const Tensor v = random_tensor({3}, 2);
  const Tensor matrix = (eye(3) * cos(x) * sum(x)) + expand_dims(sin(x), {1});
  CHECK(difference(jacobian(f)(x), matrix, 1e-14) == "");
  CHECK(difference(jvp(f, {x}, {v}).tangents, matmul(matrix, v), 1e-14) == "");
  CHECK(difference(linearize(f, {x}).pushforward(v), matmul(matrix, v), 1e-14) == "");
  CHECK(difference(vjp(f, {x}).pullback(v), matmul(v, matrix), 1e-14) == "");
  CHECK(difference(hessian([](const Tensor& u) { return sum(sin(u)); })(x), -sin(x) * eye(3), 1e-15) == "");
}

TEST_CASE("a derivative by an argument ignores the same tensor in the closure", "[derivatives]") {
  const Tensor x = asarray(3.0);
  CHECK(Tensor(grad([&](const Tensor& u) { return u * x; })(x)).item() == 3);
  const auto inner = [](const Tensor& a) { return a * grad([&](const Tensor& b) { return a + b; })(a); };
  CHECK(Tensor(grad(inner)(x)).item() == 1);
}

TEST_CASE("a weak carry takes the dtype that the step gives it", "[scan]") {
  const auto step = [](const Tensors& total, const Tensors& x) {
    return ScanResult{{total[0] + x[0]}, total};
  };
  const ScanResult result = scan(step, {0}, {asarray({1.0F, 2.0F, 4.0F})}, {.reverse = true});
  CHECK(difference(result.carry[0], asarray(7.0, {.dtype = float32})) == "");
  CHECK(difference(result.ys[0], asarray({6.0F, 4.0F, 0.0F})) == "");
  CHECK_THROWS_AS(scan(step, {zeros({}, {.dtype = int32})}, {ones({3})}), TypeError);
  CHECK(scan(step, {1.5}, {ones({0})}).carry[0].item() == 1.5);
}

TEST_CASE("a while loop differentiates, member by member", "[while_loop]") {
  const auto root = [](const Tensor& a) {
    const auto far = [&](const Tensor& x) { return abs((x * x) - a) > 1e-14 * a; };
    return Tensor(while_loop(far, [&](const Tensor& x) { return 0.5 * (x + (a / x)); }, {a}));
  };
  const Tensor a = asarray({0.25, 4.0, 1e6});
  CHECK(difference(vmap(root)(a), asarray({0.5, 2.0, 1e3}), 1e-14) == "");
  CHECK(difference(jit(vmap(jacobian(root)))(a), asarray({1.0, 0.25, 5e-4}), 1e-12) == "");
  CHECK(difference(jit(vmap(grad(root)))(a), asarray({1.0, 0.25, 5e-4}), 1e-12) == "");
}

TEST_CASE("cond runs one branch, and leaks nothing from the other", "[cond]") {
  const auto f = [](const Tensor& x) { return Tensor(cond(x > 0, log, square, {x})); };
  CHECK(doubles(vmap(grad(f))(asarray({-3.0, 0.0, 4.0}))) == Doubles{-6, 0, 0.25});
  CHECK(Tensor(grad(grad(f))(2.0)).item() == -0.25);
  CHECK_THROWS_AS(cond(true, sin, [](const Tensor& x) { return sum(x); }, {ones({2})}), ShapeError);
  CHECK_THROWS_AS(cond(ones({2}) > 0, sin, cos, {ones({2})}), TypeError);
}

TEST_CASE("a custom rule serves both modes, batches, and higher orders", "[custom_jvp]") {
  const auto rule = [](const Tensors& x, const Tensors& dx) {
    return JvpResult{round(x[0]), x[0] * x[0] * dx[0]};
  };
  const Function f = custom_jvp(round, rule);
  const Tensor x = asarray({1.5, -2.0});
  for (const Mode mode : {Mode::forward, Mode::reverse}) {
    CHECK(difference(jacobian(vmap(f), {.mode = mode})(x), x * x * eye(2)) == "");
  }
  CHECK(difference(vmap(grad(grad(f)))(x), 2 * x) == "");
}

}  // namespace
}  // namespace jacana::testing
