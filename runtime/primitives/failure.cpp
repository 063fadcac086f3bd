#include "runtime/primitives/failure.hpp"

#include <fmt/ranges.h>

#include <limits>

#include "jacana/elementwise.hpp"
#include "jit/graph/failure.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::ops {
namespace {

using namespace trace;
using ir::FailureCode;

/// From a reason and a value, for the first member of a batch.
ir::Element record_failure_code(std::span<const ir::Element> x, DType result) {
  const ir::Scalar reason = x[0].real;
  constexpr int dropped = 64 - FailureCode::value_bits;
  const ir::Scalar rounded = bitcast(x[1].real, ir::Type::i64) + (1 << (dropped - 1));
  const ir::Scalar member = reason.builder->from_bits(
      ir::Type::i64, static_cast<std::uint64_t>(FailureCode::last_member) << FailureCode::member_shift);
  const ir::Scalar code =
      member | (reason << FailureCode::value_bits) | shift_right_logical(rounded, dropped);
  return {result, select(reason == 0, reason, code)};
}
constexpr ElementwiseRule failure_code_rule{{"failure_code", 6, record_failure_code}};

/// It passes on its input, which has a code for each member of a batch.
class FailureCheck : public Primitive {
 public:
  FailureCheck(std::string_view operation, std::vector<std::string> messages)
      : Primitive({.name = operation, .may_fail = true}), messages_(std::move(messages)) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    std::string lines;
    for (const std::string& message : messages_)
      lines += fmt::format("{}{}: {}\n", properties_.name, place_in(results[0].shape), message);
    return {ir::make(ir::failure_check(std::move(lines)), results[0], x)};
  }

  Batch batch(const Equation& at, const Batch& x, std::int64_t size) const override {
    Tensor codes = x[0].value;
    if (are_numbered(codes.shape())) {
      const Tensor before = iota_along(0, codes.ndim(), size) * at.inputs[0].size();
      codes = where(codes == 0, codes, codes - bitwise_left_shift(before, FailureCode::member_shift));
    }
    return all_batched(emit(at.primitive, {codes}, {{int64, codes.shape()}}));
  }

 private:
  static bool are_numbered(const Shape& batch) { return element_count(batch) <= FailureCode::last_member; }

  static std::string place_in(const Shape& batch) {
    if (batch.empty()) return "";
    if (!are_numbered(batch)) return ", in a member of the batch";
    if (batch.size() == 1) return ", in member {member} of the batch";
    return fmt::format(", in member {{member}} of the flattened {} batch", fmt::join(batch, " x "));
  }

  std::vector<std::string> messages_;
};

}  // namespace

Tensors unless_failed(Tensors results, const Outcome& outcome, bool check) {
  const Within within(Context{.operation = outcome.operation, .mixes_devices = true});
  Tensor code = cast(outcome.reason, int64);
  if (check) {
    code = apply(failure_code_rule, int64, {code, cast(outcome.value, float64)});
    code = emit(FailureCheck(outcome.operation, outcome.messages), {code}, {int64, {}});
  }
  // Derivatives take the same factor, so that none can be read without the check.
  for (Tensor& result : results) {
    result = result * where(code == 0, literal_like(1, result),
                            literal_like(std::numeric_limits<double>::quiet_NaN(), result));
  }
  return results;
}

}  // namespace jacana::ops
