#pragma once

#include <bit>
#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include "jit/base/isa.hpp"
#include "kernels/math/floats/floats.hpp"

namespace jacana::test {

using Formula = std::function<ir::Scalars(const ir::Scalars&)>;
inline Formula of_two(ir::Scalar (*function)(ir::Scalar, ir::Scalar)) {
  return [=](const ir::Scalars& x) { return ir::Scalars{function(x[0], x[1])}; };
}

/// One vector for each argument or result. Floats of either type are held as doubles.
using Columns = std::vector<std::vector<double>>;
using Bits = std::vector<std::uint64_t>;

/// Runs `formula` on columns of bits.
std::vector<Bits> run_on_bits(const Formula& formula, ir::Type type, const std::vector<Bits>& arguments,
                              ir::Isa isa = ir::Isa::portable);
/// The same for floats, which are first rounded to `type`. Throws unless all back ends give the same bits.
Columns run(const Formula& formula, ir::Type type, const Columns& arguments);

double rounded(ir::Type type, long double value);
/// In units of the last place of max(|exact|, floor). Zero if both are NaN, or if both overflow alike.
double ulp_error(ir::Type type, double value, long double exact, double floor = 0);
/// Checks the worst error of a formula of one or two arguments, and that exact zeros have their sign.
void check_accuracy(ir::Type type, const Formula& formula, const Columns& arguments,
                    const std::function<long double(long double, long double)>& exact, double bound,
                    double floor = 0);
/// Whether a formula of f32 values records one of 64 bits.
bool widens(const Formula& formula);
/// Equal with the sign of zero, or both NaN.
bool identical(double a, double b);

/// Seeded points that `type` can represent.
std::vector<double> uniform(ir::Type type, double low, double high, int seed = 0);
/// Of both signs and every magnitude, subnormals included.
std::vector<double> everywhere(ir::Type type, int seed = 0);
/// Zeros, ones, infinities, NaN and the ends of the range.
std::vector<double> landmarks(ir::Type type);
/// Every ordered pair of the values.
Columns all_pairs(const std::vector<double>& values);

}  // namespace jacana::test
