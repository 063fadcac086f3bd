// The expected values come from the C and C++ libraries in long double, and from closed forms.
// tests/runtime/ops/test_special.py compares all the special functions with mpmath.
#include <numbers>

#include "kernels/math/special/bessel.hpp"
#include "kernels/math/special/error_function.hpp"
#include "kernels/math/special/gamma.hpp"
#include "kernels/math/special/incomplete.hpp"
#include "kernels/math/special/logistic.hpp"
#include "kernels/math/special/zeta.hpp"
#include "tests/kernels/math/harness.hpp"
#include "tests/support/catch.hpp"

namespace jacana::test {
namespace {

using ir::Scalar;
using ir::Scalars;
using ir::Type;
using Exact = long double;

Formula of_one(Scalar (*function)(Scalar)) {
  return [=](const Scalars& x) { return Scalars{function(x[0])}; };
}

Exact exact_ndtr(Exact x) { return erfcl(-x / std::numbers::sqrt2_v<Exact>) / 2; }

}  // namespace

TEST_CASE("special functions keep their bounds at every magnitude", "[special]") {
  struct Function {
    const char* name;
    Scalar (*record)(Scalar);
    Exact (*exact)(Exact);
    double bound;
    double reach;
    double floor = 0;
  };
  const std::vector<Function> functions = {
      {"erf", kernels::erf, erfl, 3, 6},
      {"erfc", kernels::erfc, erfcl, 8, 28},
      {"ndtr", kernels::ndtr, exact_ndtr, 8, 39},
      {"gamma", kernels::gamma, tgammal, 8, 190},
      {"gammaln", kernels::gammaln, lgammal, 16, 30, 1},
      {"expit", kernels::expit, [](Exact x) { return 1 / (1 + expl(-x)); }, 4, 750},
      {"logit", kernels::logit, [](Exact p) { return p < 0.25 ? logl(p / (1 - p)) : 2 * atanhl(2 * p - 1); },
       4, 1},
  };
  const Type type = GENERATE(Type::f32, Type::f64);
  for (const Function& function : functions) {
    CAPTURE(function.name);
    for (const auto& points : {landmarks(type), everywhere(type), uniform(type, -3, 3),
                               uniform(type, -function.reach, function.reach)}) {
      check_accuracy(
          type, of_one(function.record), {points}, [&](Exact x, Exact) { return function.exact(x); },
          function.bound, function.floor);
    }
  }
}

TEST_CASE("gammaln keeps its relative accuracy at its roots", "[special]") {
  const Type type = GENERATE(Type::f32, Type::f64);
  const double root = GENERATE(1.0, 2.0);
  const double distance = GENERATE(1e-6, 0.1);
  check_accuracy(
      type, of_one(kernels::gammaln), {uniform(type, root - distance, root + distance)},
      [](Exact x, Exact) { return lgammal(x); }, 16);
}

TEST_CASE("incomplete functions match their closed forms", "[special]") {
  const Type type = GENERATE(Type::f32, Type::f64);
  const double bound = type == Type::f64 ? 1000 : 1;
  const Formula upper_half = [](const Scalars& x) {
    return Scalars{kernels::gammaincc(kernels::constant_like(x[0], 0.5), x[0])};
  };
  check_accuracy(
      type, upper_half, {uniform(type, 0, 40)}, [](Exact x, Exact) { return erfcl(sqrtl(x)); }, bound);
  const Formula first_one = [](const Scalars& x) {
    return Scalars{kernels::betainc(kernels::constant_like(x[0], 1), x[0], x[1])};
  };
  for (const double reach : {1e-6, 50.0}) {
    check_accuracy(
        type, first_one, {uniform(type, 0, reach), uniform(type, 0, 1, 1)},
        [](Exact b, Exact x) { return -expm1l(b * log1pl(-x)); }, bound);
  }
}

TEST_CASE("incomplete functions are probabilities for any arguments", "[special]") {
  const Type type = GENERATE(Type::f32, Type::f64);
  const Formula formula = [](const Scalars& x) {
    const Scalar a = abs(x[0]);
    const Scalar b = abs(x[1]);
    return Scalars{kernels::gammainc(a, b), kernels::gammaincc(a, b), kernels::gammainc(a, a * (x[2] + 0.5)),
                   kernels::betainc(a, b, x[2]), kernels::betainc(a, b, a / (a + b))};
  };
  const Columns points = {everywhere(type), everywhere(type, 1), uniform(type, 0, 1)};
  for (const auto& column : run(formula, type, points)) {
    for (std::size_t i = 0; i < column.size(); ++i) {
      if (std::isnan(points[0][i] + points[1][i]) || (column[i] >= 0 && column[i] <= 1)) continue;
      FAIL(column[i] << " from " << points[0][i] << ", " << points[1][i] << ", " << points[2][i]);
    }
  }
}

TEST_CASE("special functions end on any input, with equal bits on all back ends, and stay in float32",
          "[special]") {
  using namespace kernels;
  std::vector<Formula> formulas = {of_two(betaln), of_two(betaln_slope), of_two(hurwitz_zeta),
                                   of_two(polygamma)};
  for (const auto function :
       {kernels::gamma, gammaln, digamma, trigamma, riemann_zeta, kernels::erf, kernels::erfc, erfcx, erfinv,
        ndtri, log_ndtr, gelu, expit, logit, softplus, i0, i1, i0e, i1e}) {
    formulas.push_back(of_one(function));
  }
  for (const auto function : {erfcx_ratio, i0_derivative, i0e_derivative}) {
    formulas.emplace_back(
        [=](const Scalars& x) { return Scalars{function(constant_like(x[0], 3), abs(x[0]))}; });
  }
  for (const Formula& formula : formulas) {
    CHECK_FALSE(widens(formula));
    for (const Type type : {Type::f32, Type::f64}) {
      CHECK_NOTHROW(run(formula, type, all_pairs(landmarks(type))));
      CHECK_NOTHROW(run(formula, type, {everywhere(type), everywhere(type, 1)}));
    }
  }
}

}  // namespace jacana::test
