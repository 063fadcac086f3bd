#include "kernels/math/floats/floats.hpp"

namespace jacana::kernels {

Scalar outside(Scalar x, double low, double high) {
  const Scalar first = bits_of(constant_like(x, low));
  return less_unsigned(bits_of(constant_like(x, high)) - first, bits_of(x) - first);
}

Scalar power_of_two(Scalar k) {
  const Format format = format_of(k);
  return from_bits(bits_of(k + (format.integer_shift() + format.bias)) << format.fraction_bits);
}

Scalar where_rare(Scalar condition, Scalar usual, const std::function<Scalar()>& rare) {
  return usual.builder->where_rare(condition, {usual}, [&] { return Scalars{rare()}; })[0];
}

Scalar shared(std::string_view name, const Scalars& arguments, const std::function<Scalar()>& compute) {
  return arguments[0].builder->shared(name, arguments, [&] { return Scalars{compute()}; })[0];
}

Extended exact_sum(Scalar a, Scalar b) {
  const Scalar sum = a + b;
  const Scalar from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

Extended exact_ordered_sum(Scalar large, Scalar small) {
  const Scalar sum = large + small;
  return {sum, small - (sum - large)};
}

Extended exact_product(Scalar a, Scalar b) {
  const Scalar product = a * b;
  return {product, fma(a, b, -product)};
}

Extended extended_sum(Extended a, Extended b) {
  const Extended sum = exact_sum(a.head, b.head);
  return {sum.head, sum.tail + (a.tail + b.tail)};
}

Extended extended_product(Scalar a, Extended b) {
  const Extended product = exact_product(a, b.head);
  return {product.head, fma(a, b.tail, product.tail)};
}

}  // namespace jacana::kernels
