// An error in a value that has not been computed yet reaches whoever reads it, and harms nothing else.
#include "tests/support/catch.hpp"
#include "tests/support/tensors.hpp"

namespace jacana::testing {
namespace {

/// Each gives two numbers, or would: nothing shows the error until they are computed from `x`.
struct BadIndex {
  using Thrown = IndexError;
  static Tensor from(const Tensor& x) { return take(x, astype(x * 100, int64)); }
};

struct BadIndexInLoop {
  using Thrown = IndexError;
  static Tensor from(const Tensor& x) {
    const auto step = [](const Tensors& carry, const Tensors& /*xs*/) {
      return ScanResult{{BadIndex::from(carry[0])}, {}};
    };
    return scan(step, {x}, {zeros({3})}).carry[0];
  }
};

struct TooLarge {
  using Thrown = MemoryError;
  static Tensor from(const Tensor& x) { return x + sort(sin(arange(0x1p52) * x[0]))[0]; }
};

#define EACH_ERROR BadIndex, BadIndexInLoop, TooLarge

TEMPLATE_TEST_CASE("a deferred error reaches each reader, each time", "[errors]", EACH_ERROR) {
  using Thrown = TestType::Thrown;
  const Tensor bad = TestType::from(asarray({1.0, 2.0}));
  const Function doubled = jit([](const Tensor& x) { return x * 2; });
  const Function closed_over = jit([&](const Tensor& x) { return x * bad; });
  for (int turn = 0; turn < 2; ++turn) {
    CHECK_THROWS_AS(bad.data(), Thrown);
    CHECK_THROWS_AS(to_string(bad), Thrown);
    CHECK_THROWS_AS(sum(bad * 0).item(), Thrown);
    CHECK_THROWS_AS(Variable(bad), Thrown);
    CHECK_THROWS_AS(doubled(bad), Thrown);
    CHECK_THROWS_AS(closed_over(ones({2})), Thrown);
    CHECK_THROWS_AS(eval(grad([&](const Tensor& x) { return sum(x * bad); })(ones({2}))[0]), Thrown);
  }
  CHECK(doubles(doubled(asarray({1.0, 2.0}))) == Doubles{2, 4});
}

TEMPLATE_TEST_CASE("a deferred error spares the values around it", "[errors]", EACH_ERROR) {
  // Costly and shared, so that it would be stored on the way.
  const Tensor source = cumulative_sum(ones({2}));
  const Tensor older = source * 2;
  const Tensor bad = TestType::from(source);
  const Tensor newer = source + older;
  if (GENERATE(true, false)) {
    CHECK_THROWS_AS(eval(older, bad, newer), typename TestType::Thrown);
  } else {
    CHECK_THROWS_AS(eval(bad), typename TestType::Thrown);
  }
  CHECK(doubles(newer) == Doubles{3, 6});
  CHECK(doubles(older) == Doubles{2, 4});
  CHECK(doubles(source) == Doubles{1, 2});
  CHECK_THROWS_AS(eval(bad), typename TestType::Thrown);
}

TEMPLATE_TEST_CASE("a deferred error changes no Variable", "[errors]", EACH_ERROR) {
  using Thrown = TestType::Thrown;
  const Variable a(asarray({1.0, 2.0}));
  const Variable b(asarray({3.0, 4.0}));
  CHECK_THROWS_AS(a.assign(TestType::from(a)), Thrown);
  CHECK_THROWS_AS(a.set_grad(TestType::from(a)), Thrown);
  const Function both = jit([&](const Tensors& /*none*/) {
    b.assign_add(1);
    return TestType::from(a);
  });
  CHECK_THROWS_AS(both(Tensors{}), Thrown);

  Tape tape;
  const Tensor good_loss = sum(a * b);
  CHECK_THROWS_AS(jd::backward(tape, {good_loss, sum(b * TestType::from(stop_gradient(a)))}), Thrown);
  CHECK_FALSE((a.grad() || a.jac() || b.jac()));
  CHECK(doubles(a) == Doubles{1, 2});
  CHECK(doubles(b) == Doubles{3, 4});
  // Nor is the tape used up.
  CHECK(doubles(*tape.gradient(good_loss, a)) == Doubles{3, 4});
}

TEST_CASE("code that has raised serves the next call", "[errors]") {
  const Function pick = [](const Tensor& x, const Tensor& positions) { return take(x * 2, positions); };
  const Function f = GENERATE(true, false) ? jit(pick) : pick;
  const Tensor x = asarray({1.0, 2.0, 3.0});
  const Tensor wrong = asarray({0, 3});
  const Tensor right = asarray({0, 2});
  CHECK_THROWS_AS(eval(f(x, wrong)[0]), IndexError);
  reset_stats();
  CHECK(doubles(f(x, right)) == Doubles{2, 6});
  CHECK(stats().kernels_compiled == 0);
  CHECK_THROWS_AS(eval(f(x, wrong)[0]), IndexError);
}

TEST_CASE("a chain that is evaluated for its length raises only its own error", "[errors]") {
  Tensor good = asarray({1.0, 2.0});
  Tensor bad = BadIndex::from(good);
  int steps = 0;
  const auto grow = [&] {
    for (; steps < 5000; ++steps) {
      bad = bad + good;
      good = -good;
    }
  };
  CHECK_THROWS_AS(grow(), IndexError);
  for (; steps < 5000; ++steps) good = -good;
  CHECK(doubles(good) == Doubles{1, 2});
}

}  // namespace
}  // namespace jacana::testing
