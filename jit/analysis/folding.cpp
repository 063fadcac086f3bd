#include "jit/analysis/folding.hpp"

#include "jit/analysis/reducers.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

Scalar unknown_scalar(ScalarBuilder& builder, Type type, std::int64_t number) {
  const Scalar bits = builder.emit(Op::splat, integer_like(type),
                                   builder.emit(Op::argument, Type::index, {}, {}, {}, number));
  return type == Type::mask ? bits != 0 : bitcast(bits, type);
}

Element unknown_element(ScalarBuilder& builder, DType dtype, std::int64_t number) {
  const Scalar real = unknown_scalar(builder, register_type(dtype), 2 * number);
  return {dtype, real, is_complex(dtype) ? unknown_scalar(builder, real.type, (2 * number) + 1) : Scalar{}};
}

template <class Binary>
bool records(const ScalarFunction& function, DType dtype, DType result, Binary operation) {
  ScalarBuilder builder;
  const std::array arguments = {unknown_element(builder, dtype, 0), unknown_element(builder, dtype, 1)};
  return function.record(arguments, result).real.id == operation(arguments[0].real, arguments[1].real).id;
}

}  // namespace

std::optional<Constant> folded(const ScalarFunction& function, std::span<const KnownOperand> operands,
                               DType result) {
  ScalarBuilder builder;
  std::vector<Element> arguments;
  for (const auto& [dtype, value] : operands) {
    arguments.push_back(value ? constant_element(builder, *value, dtype)
                              : unknown_element(builder, dtype, std::ssize(arguments)));
  }
  Element element = function.record(arguments, result);
  element.dtype = result;
  element = narrow(element);
  const auto real = builder.constant_bits(element.real);
  const auto imag = element.imag ? builder.constant_bits(element.imag) : 0;
  return real && imag ? std::optional(Constant{*real, *imag}) : std::nullopt;
}

bool is_sum(const ScalarFunction& function, DType dtype) {
  return records(function, dtype, dtype, std::plus());
}

bool is_difference(const ScalarFunction& function, DType dtype) {
  return records(function, dtype, dtype, std::minus());
}

bool is_identity(const ScalarFunction& function, DType dtype) {
  return records(function, dtype, dtype, [](Scalar x, Scalar /*unused*/) { return x; });
}

bool is_equality(const ScalarFunction& function, DType dtype) {
  return records(function, dtype, bool_, std::equal_to());
}

}  // namespace jacana::passes
