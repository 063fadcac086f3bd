#include <cmath>
#include <random>

#include "jacana/jacana.hpp"
#include "tests/support/catch.hpp"

namespace jacana {
namespace {

bool within(const Tensor& got, const std::vector<double>& wanted, double tolerance) {
  const std::vector<double> values = got.to_vector<double>();
  UNSCOPED_INFO(to_string(got));
  return std::ranges::equal(values, wanted,
                            [&](double a, double b) { return std::abs(a - b) <= tolerance * std::abs(b); });
}

Tensor rosenbrock(const Tensor& x) { return stack({10 * (x[1] - x[0] * x[0]), 1 - x[0]}); }

TEST_CASE("a straight line has the textbook estimates and standard errors", "[least_squares]") {
  // Sxx = 10, Sxy = 8, and the residual sum of squares is 3.6.
  const Tensor t = asarray({0.0, 1.0, 2.0, 3.0, 4.0});
  const Tensor y = asarray({1.0, 3.0, 2.0, 5.0, 4.0});
  const auto line = [](const Tensor& p, const Tensor& t, const Tensor& y) { return p[0] + p[1] * t - y; };
  const LeastSquaresResult fit = least_squares(line, asarray({0, 0}), {.args = {t, y}});
  REQUIRE(fit.converged);
  CHECK(within(fit.x, {1.4, 0.8}, 1e-14));
  CHECK(within(fit.cost, {1.8}, 1e-14));
  CHECK(within(fit.standard_errors, {std::sqrt(1.2 * 0.6), std::sqrt(0.12)}, 1e-14));
  CHECK(within(fit.jacobian, {1, 0, 1, 1, 1, 2, 1, 3, 1, 4}, 0));
}

TEST_CASE("exact data give back their parameters, in any units", "[least_squares]") {
  std::mt19937_64 random(GENERATE(range(0, 12)));
  const auto power_of_ten = [&](double most) {
    return std::pow(10, std::uniform_real_distribution(-most, most)(random));
  };
  const double height = power_of_ten(60);
  const double rate = power_of_ten(60);
  CAPTURE(height, rate);
  const Tensor t = linspace(0, 4 / rate, 30);
  const Tensor y = height * (0.25 + exp(-rate * t));
  const auto decay = [&](const Tensor& p) { return p[0] + p[1] * exp(-p[2] * t) - y; };
  const LeastSquaresResult fit =
      least_squares(decay, asarray({0.0, height * power_of_ten(0.5), rate * power_of_ten(0.5)}));
  CHECK(fit.converged);
  CHECK(within(fit.x, {0.25 * height, height, rate}, 1e-12));
}

TEST_CASE("the solution keeps the dtype and shape of the start", "[least_squares]") {
  const DType dtype = GENERATE(float32, float64);
  const auto flat = [](const Tensor& x) { return rosenbrock(reshape(x, {2})); };
  const LeastSquaresResult fit = least_squares(flat, reshape(asarray({-1.2, 1.0}, {.dtype = dtype}), {1, 2}));
  CHECK(fit.converged);
  CHECK((fit.x.dtype() == dtype && fit.x.shape() == Shape{1, 2}));
  CHECK(within(fit.x, {1, 1}, dtype == float32 ? 1e-6 : 1e-14));
}

TEST_CASE("a step out of the model's domain is taken back", "[least_squares]") {
  const LeastSquaresResult fit = least_squares([](const Tensor& x) { return log(x) + 20; }, asarray({5.0}));
  CHECK(fit.converged);
  CHECK(within(fit.x, {std::exp(-20.0)}, 1e-13));
}

TEST_CASE("unknowns that trade against each other have infinite errors", "[least_squares]") {
  const Tensor t = asarray({1.0, 2.0, 3.0, 4.0, 5.0});
  const Tensor y = asarray({1.0, 3.0, 2.0, 5.0, 4.0});
  const auto model = [&](const Tensor& p) { return p[0] * p[1] * t + p[2] - y; };
  const LeastSquaresResult fit = least_squares(model, ones({3}));
  CHECK(fit.converged);
  CHECK(within(fit.x[0] * fit.x[1], {0.8}, 1e-12));
  CHECK(isinf(fit.standard_errors).to_vector<bool>() == std::vector{true, true, false});
}

TEST_CASE("what is no minimum is not called converged", "[least_squares]") {
  const LeastSquaresResult limited = least_squares(rosenbrock, asarray({-1.2, 1.0}), {.max_iterations = 2});
  CHECK((!limited.converged && limited.iterations == 2));
  // The cost falls towards a wall.
  const auto walled = [](const Tensor& x) { return where(x > 1, x, 100.0); };
  CHECK_FALSE(least_squares(walled, asarray({3.0})).converged);
}

TEST_CASE("a slope that vanishes is convergence only at a minimum", "[least_squares]") {
  const auto converges = [](const Function& f, double start) {
    return least_squares(f, asarray({start, start})).converged;
  };
  CHECK_FALSE(converges([](const Tensor& x) { return exp(x) + 1; }, 0));
  CHECK_FALSE(converges([](const Tensor& x) { return tanh(x) - 2; }, 1));
  CHECK_FALSE(converges([](const Tensor& x) { return square(x) - 1; }, 0));
  CHECK(converges([](const Tensor& x) { return square(x) + 1; }, 3));
  CHECK(converges([](const Tensor& x) { return square(x); }, 3));
  CHECK(converges([](const Tensor& x) { return x[0] - asarray({1.0, 2.0}); }, 3));
}

TEST_CASE("a problem that cannot start is refused", "[least_squares]") {
  const auto root = [](const Tensor& x) { return sqrt(x) - 1; };
  CHECK_THROWS_AS(least_squares(root, asarray({-1.0})), ValueError);
  CHECK_THROWS_AS(least_squares(root, asarray({0.0})), ValueError);
  CHECK_THROWS_AS(least_squares(root, zeros({0})), ValueError);
  CHECK_THROWS_AS(least_squares(root, ones({1}), {.max_iterations = -1}), ValueError);
  CHECK_THROWS_AS(least_squares(root, ones({1}, {.dtype = complex128})), TypeError);
}

}  // namespace
}  // namespace jacana
