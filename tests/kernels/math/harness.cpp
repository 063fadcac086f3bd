#include "tests/kernels/math/harness.hpp"

#include <algorithm>
#include <stdexcept>

#include "jit/cpu/generate/compile.hpp"
#include "jit/cpu/interpreter/interpreter.hpp"
#include "tests/support/catch.hpp"

namespace jacana::test {
namespace {

using ir::Op;
using ir::Scalar;
using ir::Type;
using kernels::infinity;

constexpr int point_count = 2000;

kernels::Format format_of(Type type) { return kernels::format_of({.type = type}); }

std::uint64_t to_bits(Type type, double value) {
  if (type == Type::f64) return std::bit_cast<std::uint64_t>(value);
  return std::bit_cast<std::uint32_t>(static_cast<float>(value));
}

double from_bits(Type type, std::uint64_t bits) {
  if (type == Type::f64) return std::bit_cast<double>(bits);
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
}

Columns from_bits(Type type, const std::vector<Bits>& columns) {
  Columns results;
  for (const Bits& column : columns) {
    results.emplace_back();
    for (const std::uint64_t bits : column) results.back().push_back(from_bits(type, bits));
  }
  return results;
}

}  // namespace

std::vector<Bits> run_on_bits(const Formula& formula, Type type, const std::vector<Bits>& arguments,
                              ir::Isa isa) {
  ir::ScalarBuilder builder;
  const auto size = std::ssize(arguments[0]);
  const Scalar position = builder.begin_loop(Op::vector_loop, builder.index(0), builder.index(size));
  std::vector<std::int64_t> addresses;
  const auto access = [&](const Bits& column) {
    addresses.push_back(std::bit_cast<std::int64_t>(column.data()));
    const auto buffer = static_cast<std::int32_t>(addresses.size() - 1);
    return ir::Access{
        .buffer = buffer, .storage = ir::Storage::i64, .offset = position.id, .constant_stride = 1};
  };

  ir::Scalars inputs;
  for (const Bits& column : arguments) {
    inputs.push_back(bitcast(convert(builder.load(access(column)), integer_like(type)), type));
  }
  const ir::Scalars outputs = formula(inputs);
  std::vector<Bits> results(outputs.size(), Bits(size));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Scalar bits = kernels::bits_of(outputs[i]);
    const bool wide = is_wide(bits.type);
    builder.store(access(results[i]), wide ? bits : builder.emit(Op::convert_unsigned, Type::i64, bits));
  }
  builder.end_loop();
  const ir::Kernel kernel = builder.finish();
  const auto compiled = isa == ir::Isa::portable ? portable::interpret(kernel) : native::compile(kernel, isa);
  compiled->run(addresses.data(), 0, size);
  return results;
}

Columns run(const Formula& formula, Type type, const Columns& arguments) {
  std::vector<Bits> inputs;
  for (const auto& column : arguments) {
    inputs.emplace_back();
    for (const double value : column) inputs.back().push_back(to_bits(type, value));
  }
  Columns results = from_bits(type, run_on_bits(formula, type, inputs));
  const auto same = [](const auto& a, const auto& b) { return std::ranges::equal(a, b, identical); };
  for (const ir::Isa isa : {ir::Isa::neon, ir::Isa::avx2, ir::Isa::avx512}) {
    if (!ir::can_run(isa)) continue;
    if (!std::ranges::equal(results, from_bits(type, run_on_bits(formula, type, inputs, isa)), same)) {
      throw std::runtime_error(std::string(to_string(isa)) + " differs from the interpreter");
    }
  }
  return results;
}

double rounded(Type type, long double value) {
  return type == Type::f64 ? static_cast<double>(value) : static_cast<float>(value);
}

double ulp_error(Type type, double value, long double exact, double floor) {
  if (!std::isfinite(value) || !std::isfinite(exact))
    return identical(value, rounded(type, exact)) ? 0 : infinity;
  const kernels::Format format = format_of(type);
  const long double size = std::max<long double>(std::abs(exact), std::max(floor, format.least_normal()));
  return static_cast<double>(std::ldexp(std::abs(value - exact), format.fraction_bits - std::ilogb(size)));
}

void check_accuracy(Type type, const Formula& formula, const Columns& arguments,
                    const std::function<long double(long double, long double)>& exact, double bound,
                    double floor) {
  const std::vector<double> values = run(formula, type, arguments)[0];
  double worst = 0;
  std::size_t at = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const long double expected = exact(arguments.front()[i], arguments.back()[i]);
    const bool wrong_zero = expected == 0 && !identical(values[i], static_cast<double>(expected));
    const double error = wrong_zero ? kernels::infinity : ulp_error(type, values[i], expected, floor);
    if (error > worst) std::tie(worst, at) = std::pair(error, i);
  }
  CAPTURE(to_string(type), arguments.front()[at], arguments.back()[at], values[at]);
  CHECK(worst <= bound);
}

bool widens(const Formula& formula) {
  ir::ScalarBuilder builder;
  builder.store({.buffer = 2}, formula({builder.load({.buffer = 0}), builder.load({.buffer = 1})})[0]);
  return std::ranges::any_of(builder.finish().instructions, ir::is_wide, &ir::Instruction::type);
}

bool identical(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

std::vector<double> uniform(Type type, double low, double high, int seed) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<long double> draw(low, high);
  std::vector<double> points(point_count);
  for (double& point : points) point = rounded(type, draw(random));
  return points;
}

std::vector<double> everywhere(Type type, int seed) {
  std::mt19937_64 random(seed);
  std::vector<double> points(point_count);
  for (double& point : points) point = from_bits(type, random());
  return points;
}

std::vector<double> landmarks(Type type) {
  const kernels::Format format = format_of(type);
  std::vector<double> points = {kernels::not_a_number};
  for (const double size : {0.0, format.least_normal() * format.epsilon(), format.least_normal(), 0.5, 1.0,
                            2.0, 2.5, 3.0, format.largest(), infinity}) {
    points.insert(points.end(), {size, -size});
  }
  return points;
}

Columns all_pairs(const std::vector<double>& values) {
  Columns pairs(2);
  for (const double first : values) {
    pairs[0].insert(pairs[0].end(), values.size(), first);
    pairs[1].insert(pairs[1].end(), values.begin(), values.end());
  }
  return pairs;
}

}  // namespace jacana::test
