#include "runtime/jacobian/recorded_call.hpp"

#include <fmt/core.h>

#include <numeric>

#include "runtime/core/checks.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::autodiff {
namespace {

using namespace trace;

std::vector<int> all_positions(const Tensors& tensors) {
  std::vector<int> positions(tensors.size());
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

}  // namespace

RecordedCall::RecordedCall(std::string_view operation, const Function& f, Tensors arguments,
                           const std::vector<int>& argnums) {
  check_nesting(operation, recorders().size());
  const auto count = static_cast<int>(arguments.size());
  Mask fresh(count);
  for (const int argnum : argnums) {
    if (argnum < -count || argnum >= count) {
      throw ValueError(fmt::format("{}: argnums has {}, but the function was given {} tensors.", operation,
                                   argnum, count));
    }
    const int position = argnum < 0 ? argnum + count : argnum;
    Tensor& argument = arguments[position];
    check_differentiable(operation, fmt::format("argument {}", position), argument.dtype());
    // A new id tells this use of the tensor from any other, such as one that `f` closes over.
    if (!fresh[position]) argument = ops::alias(argument);
    fresh[position] = true;
    recording_.watch(argument);
    origins_.push_back({type_of(argument), {argument}});
  }
  recording_.start();
  results_ = f(arguments);
  recording_.stop();
}

RecordedCall::RecordedCall(std::string_view operation, const Function& f, const Tensors& primals)
    : RecordedCall(operation, f, primals, all_positions(primals)) {}

Types RecordedCall::origin_types() const {
  Types types;
  for (const Origin& origin : origins_) types.push_back(origin.type);
  return types;
}

Tensors RecordedCall::targets(std::string_view operation, bool has_aux) const {
  if (results_.empty()) throw TypeError(fmt::format("{}: the function returned no tensor.", operation));
  return has_aux ? head(results_, 1) : results_;
}

}  // namespace jacana::autodiff
