// The expected values come from the C library in long double, which has 11 bits more than f64.
#include <complex>
#include <numbers>

#include "kernels/math/elementary/arithmetic.hpp"
#include "kernels/math/elementary/cast.hpp"
#include "kernels/math/elementary/complex.hpp"
#include "kernels/math/elementary/exponential.hpp"
#include "kernels/math/elementary/logarithm.hpp"
#include "kernels/math/elementary/power.hpp"
#include "kernels/math/elementary/trigonometric.hpp"
#include "tests/kernels/math/harness.hpp"
#include "tests/support/catch.hpp"

namespace jacana::test {
namespace {

using ir::Scalar;
using ir::Scalars;
using ir::Type;
using kernels::Complex;
using Exact = long double;
using ExactComplex = std::complex<Exact>;

struct Unary {
  const char* name;
  Scalar (*record)(Scalar);
  Exact (*exact)(Exact);
  double bound;
  double reach;
};

const std::vector<Unary> unary_functions = {
    {"exp", kernels::exp, expl, 2, 750},      {"expm1", kernels::expm1, expm1l, 2, 100},
    {"log", kernels::log, logl, 2, 4},        {"log1p", kernels::log1p, log1pl, 2, 4},
    {"log2", kernels::log2, log2l, 2, 4},     {"log10", kernels::log10, log10l, 2, 4},
    {"sin", kernels::sin, sinl, 2, 2e5},      {"cos", kernels::cos, cosl, 2, 2e5},
    {"tan", kernels::tan, tanl, 4, 2e5},      {"asin", kernels::asin, asinl, 3, 1},
    {"acos", kernels::acos, acosl, 3, 1},     {"atan", kernels::atan, atanl, 3, 10},
    {"sinh", kernels::sinh, sinhl, 3, 720},   {"cosh", kernels::cosh, coshl, 3, 720},
    {"tanh", kernels::tanh, tanhl, 3, 20},    {"asinh", kernels::asinh, asinhl, 3, 10},
    {"acosh", kernels::acosh, acoshl, 3, 10}, {"atanh", kernels::atanh, atanhl, 3, 1},
};

DType dtype_of(Type type) { return type == Type::f64 ? float64 : float32; }

using test::of_two;
Formula of_two(Scalar (*function)(const ir::Element&, const ir::Element&)) {
  return [=](const Scalars& x) {
    const DType dtype = dtype_of(x[0].type);
    return Scalars{function({dtype, x[0]}, {dtype, x[1]})};
  };
}

std::vector<Columns> pair_samples(Type type) {
  return {all_pairs(landmarks(type)),
          {everywhere(type), everywhere(type, 1)},
          {uniform(type, -4, 4), uniform(type, -4, 4, 1)}};
}

}  // namespace

TEST_CASE("functions of one argument keep their bounds at every magnitude", "[accuracy]") {
  const Type type = GENERATE(Type::f32, Type::f64);
  for (const Unary& function : unary_functions) {
    CAPTURE(function.name);
    const Formula formula = [&](const Scalars& x) { return Scalars{function.record(x[0])}; };
    for (const auto& points : {landmarks(type), everywhere(type), uniform(type, -2, 2),
                               uniform(type, -function.reach, function.reach)}) {
      check_accuracy(
          type, formula, {points}, [&](Exact x, Exact) { return function.exact(x); }, function.bound);
    }
  }
}

TEST_CASE("sine and cosine are accurate beside multiples of a quarter turn", "[accuracy]") {
  const Type type = GENERATE(Type::f32, Type::f64);
  // The first is the double that lies nearest to such a multiple.
  std::vector<double> points = {rounded(type, std::ldexp(6381956970095103.0, 797))};
  for (const double exponent : uniform(type, 0, 50)) {
    points.push_back(rounded(type, std::round(std::exp2(exponent)) * std::numbers::pi_v<Exact> / 2));
  }
  check_accuracy(
      type, [](const Scalars& x) { return Scalars{kernels::sin(x[0])}; }, {points},
      [](Exact x, Exact) { return sinl(x); }, 2);
  check_accuracy(
      type, [](const Scalars& x) { return Scalars{kernels::cos(x[0])}; }, {points},
      [](Exact x, Exact) { return cosl(x); }, 2);
}

TEST_CASE("functions of two arguments keep their bounds and special cases", "[accuracy]") {
  const Type type = GENERATE(Type::f32, Type::f64);
  const auto python_remainder = [&](Exact a, Exact b) {
    const Exact rest = fmodl(a, b);
    return copysignl(rest != 0 && (rest < 0) != (b < 0) ? rounded(type, rest + b) : rest, b);
  };
  const auto next = [&](Exact a, Exact b) -> Exact {
    return type == Type::f64 ? std::nextafter(double(a), double(b)) : std::nextafter(float(a), float(b));
  };
  for (const Columns& pairs : pair_samples(type)) {
    check_accuracy(type, of_two(kernels::pow), pairs, powl, 2);
    check_accuracy(type, of_two(kernels::hypot), pairs, hypotl, 2);
    check_accuracy(type, of_two(kernels::atan2), pairs, atan2l, 3);
    check_accuracy(type, of_two(kernels::remainder), pairs, python_remainder, 0);
    check_accuracy(type, of_two(kernels::nextafter), pairs, next, 0);
  }
  const auto floored = [](Exact a, Exact b) { return floorl(a / b); };
  check_accuracy(type, of_two(kernels::floor_divide), pair_samples(type).back(), floored, 0);
}

TEST_CASE("pow is accurate up to overflow, and with a known exponent", "[accuracy]") {
  const Type type = GENERATE(Type::f32, Type::f64);
  const double reach = type == Type::f64 ? 2100 : 260;
  check_accuracy(type, of_two(kernels::pow), {uniform(type, 0.6, 1.5), uniform(type, -reach, reach, 1)}, powl,
                 2);
  for (int halves = -32; halves <= 32; ++halves) {
    const double exponent = halves * 0.5;
    CAPTURE(exponent);
    const Formula formula = [&](const Scalars& x) { return Scalars{kernels::short_power(x[0], exponent)}; };
    for (const auto& points : {landmarks(type), everywhere(type), uniform(type, -4, 4)}) {
      check_accuracy(type, formula, {points}, [&](Exact x, Exact) { return powl(x, exponent); }, 2);
    }
  }
}

TEST_CASE("complex functions agree with C on values, branch cuts and infinities", "[complex]") {
  struct Function {
    const char* name;
    Complex (*record)(Complex);
    ExactComplex (*exact)(const ExactComplex&);
  };
  const std::vector<Function> functions = {
      {"exp", kernels::exp, [](const ExactComplex& z) { return std::exp(z); }},
      {"log", kernels::log, [](const ExactComplex& z) { return std::log(z); }},
      {"sqrt", kernels::sqrt, [](const ExactComplex& z) { return std::sqrt(z); }},
      {"sin", kernels::sin, [](const ExactComplex& z) { return std::sin(z); }},
      {"cos", kernels::cos, [](const ExactComplex& z) { return std::cos(z); }},
      {"tan", kernels::tan, [](const ExactComplex& z) { return std::tan(z); }},
      {"sinh", kernels::sinh, [](const ExactComplex& z) { return std::sinh(z); }},
      {"cosh", kernels::cosh, [](const ExactComplex& z) { return std::cosh(z); }},
      {"tanh", kernels::tanh, [](const ExactComplex& z) { return std::tanh(z); }},
      {"asin", kernels::asin, [](const ExactComplex& z) { return std::asin(z); }},
      {"acos", kernels::acos, [](const ExactComplex& z) { return std::acos(z); }},
      {"atan", kernels::atan, [](const ExactComplex& z) { return std::atan(z); }},
      {"asinh", kernels::asinh, [](const ExactComplex& z) { return std::asinh(z); }},
      {"acosh", kernels::acosh, [](const ExactComplex& z) { return std::acosh(z); }},
      {"atanh", kernels::atanh, [](const ExactComplex& z) { return std::atanh(z); }},
  };
  const Type type = GENERATE(Type::f32, Type::f64);
  for (const Function& function : functions) {
    const Formula formula = [&](const Scalars& x) {
      const Complex value = function.record({x[0], x[1]});
      return Scalars{value.real, value.imag};
    };
    for (const Columns& pairs : pair_samples(type)) {
      const Columns values = run(formula, type, pairs);
      for (std::size_t i = 0; i < pairs[0].size(); ++i) {
        const ExactComplex z(pairs[0][i], pairs[1][i]);
        const ExactComplex exact = function.exact(z);
        const double modulus = rounded(type, std::abs(exact));
        const double floor = std::isfinite(modulus) ? modulus : 0;
        // C leaves some signs open where an argument is not finite.
        const bool open_signs = std::isnan(z.real() - z.real()) || std::isnan(z.imag() - z.imag());
        const auto error = [&](double value, Exact part) {
          if (open_signs && (std::isnan(values[0][i] + values[1][i])))
            return ulp_error(type, std::abs(value), std::abs(part), floor);
          return ulp_error(type, value, part, floor);
        };
        if (std::max(error(values[0][i], exact.real()), error(values[1][i], exact.imag())) <= 8) continue;
        CAPTURE(function.name, to_string(type), z, exact, values[0][i], values[1][i]);
        FAIL_CHECK("more than 8 ULP of the modulus");
        break;
      }
    }
  }
}

TEST_CASE("complex division neither overflows nor underflows early", "[complex]") {
  const Type type = GENERATE(Type::f32, Type::f64);
  const kernels::Format format = kernels::format_of({.type = type});
  const double scale =
      GENERATE_COPY(format.least_normal() * format.epsilon(), 1.0, std::ldexp(1.0, format.bias - 2));
  const Formula formula = [](const Scalars& x) {
    const Complex quotient = kernels::divide({x[0], x[1]}, {x[2], x[3]});
    return Scalars{quotient.real, quotient.imag};
  };
  CHECK(run(formula, type, {{7 * scale}, {scale}, {scale}, {-2 * scale}}) == Columns{{1}, {3}});
}

TEST_CASE("a cast to half precision rounds once", "[cast]") {
  const DType dtype = GENERATE(float16, bfloat16);
  const auto cast_from = [&](DType source) -> Formula {
    return [=](const Scalars& x) { return Scalars{ir::narrow(kernels::cast({source, x[0]}, dtype)).real}; };
  };
  const int precision = dtype == float16 ? 11 : 8;
  const auto as_float = [](std::uint64_t bits) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  };
  for (const int nudge : {-1, 0, 1}) {
    CAPTURE(to_string(dtype), nudge);
    const float expected = nudge > 0 ? 1 + std::ldexp(1.0F, 1 - precision) : 1;
    const auto near_tie = std::bit_cast<std::uint64_t>(1 + std::ldexp(1.0, -precision)) + nudge;
    CHECK(as_float(run_on_bits(cast_from(float64), Type::f64, {{near_tie}})[0][0]) == expected);
    if (dtype == float16) continue;
    for (const auto& [source, top] : {std::pair{int32, 30}, {uint32, 31}, {int64, 62}, {uint64, 63}}) {
      const std::uint64_t value = (1ULL << top) + (1ULL << (top - precision)) + nudge;
      const Bits results = run_on_bits(cast_from(source), ir::register_type(source), {{value, 0 - value}})[0];
      CHECK(as_float(results[0]) == std::ldexp(expected, top));
      if (is_signed_integer(source)) CHECK(as_float(results[1]) == -std::ldexp(expected, top));
    }
  }
}

TEST_CASE("a float cast to an integer truncates and saturates", "[cast]") {
  const Type type = GENERATE(Type::f32, Type::f64);
  const DType dtype = GENERATE(int8, int16, int32, int64, uint8, uint16, uint32, uint64);
  const Exact range = std::ldexp(1.0L, static_cast<int>(8 * itemsize(dtype)));
  const Exact least = is_signed_integer(dtype) ? -range / 2 : 0;
  // Each result is read back as a float, which is what it was unless it saturated.
  const Formula there_and_back = [&](const Scalars& x) {
    return Scalars{
        kernels::cast(ir::narrow(kernels::cast({dtype_of(type), x[0]}, dtype)), dtype_of(type)).real};
  };
  const auto exact = [&](Exact x, Exact) -> Exact {
    return std::isnan(x) ? 0 : rounded(type, std::clamp(truncl(x), least, least + range - 1)) + 0.0;
  };
  CAPTURE(to_string(dtype));
  const auto reach = static_cast<double>(range);
  for (const auto& points :
       {landmarks(type), uniform(type, -reach, 2 * reach), {reach, reach / 2, -reach / 2}}) {
    check_accuracy(type, there_and_back, {points}, exact, 0);
  }
}

TEST_CASE("float32 functions use no 64-bit value", "[lanes]") {
  for (const Unary& function : unary_functions) {
    CAPTURE(function.name);
    CHECK_FALSE(widens([&](const Scalars& x) { return Scalars{function.record(x[0])}; }));
  }
  CHECK_FALSE(widens(of_two(kernels::pow)));
}

}  // namespace jacana::test
