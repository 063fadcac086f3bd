#include "runtime/variables/mirroring.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jacana/distribute.hpp"
#include "jacana/elementwise.hpp"
#include "runtime/collectives/reduce.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/host_call.hpp"
#include "runtime/primitives/views.hpp"
#include "runtime/variables/savepoint.hpp"

namespace jacana::distribute {
namespace {

struct MirroredState : detail::VariableState {
  std::string aggregation;
};

std::shared_ptr<detail::VariableState> mirrored_state(const Tensor& value, const MirroredOptions& options) {
  const std::string& aggregation = options.aggregation;
  if (aggregation != "mean" && aggregation != "sum" && aggregation != "first") {
    throw ValueError(fmt::format(
        "MirroredVariable: the aggregation '{}' is unknown. Choose mean, sum or first.", aggregation));
  }
  const auto made = std::make_shared<MirroredState>();
  {
    const trace::Pause pause;
    const Variable own(value, {options.dtype, options.trainable, options.autocast});
    const Tensor common =
        copied_from(0, fmt::format("a new MirroredVariable ({})", aggregation), own.true_value());
    made->type = type_of(common);
    made->store({{made->type, buffer_of(common)}});
  }
  made->trainable = options.trainable;
  made->autocast = options.autocast;
  made->aggregation = aggregation;
  if (state::StatefulTrace* jit = state::innermost_jit()) jit->note_made(made);
  return made;
}

}  // namespace

MirroredVariable::MirroredVariable(const Tensor& value, const MirroredOptions& options)
    : Variable(mirrored_state(value, options)) {}

std::optional<std::string_view> MirroredVariable::aggregation_of(const Variable& variable) {
  const auto* mirrored = dynamic_cast<const MirroredState*>(&variable.internal());
  if (mirrored == nullptr) return std::nullopt;
  return mirrored->aggregation;
}

bool is_mirrored(const state::Slot& slot) {
  return dynamic_cast<const MirroredState*>(&slot) != nullptr && size() > 1;
}

Tensor aggregated(std::string_view operation, const Variable& variable, const Tensor& value) {
  if (!is_mirrored(variable.internal())) return value;
  const std::string& aggregation = static_cast<const MirroredState&>(variable.internal()).aggregation;
  const std::string purpose = fmt::format("{} ({})", operation, aggregation);
  if (aggregation == "first") return copied_from(0, purpose, stop_gradient(value));
  return reduced(purpose, stop_gradient(value), aggregation == "sum" ? sum_of : mean_of);
}

Tensor scattered_by_all(std::string_view operation, const Tensor& base, const Tensor& indices,
                        const Tensor& rows, const ScatterRule& scatter) {
  // Under jit the counts are learnt at each run, so a rank whose count changes may trace again alone.
  const auto run = [operation, scatter](const Tensors& x) {
    const std::string purpose = purpose_for(operation, x[0]);
    const Shares shares = counts_of_all(purpose, x[1].size());
    const Tensor all_indices =
        gathered(fmt::format("the {} indices for {}", to_string(x[1].dtype()), purpose), x[1], shares);
    return Tensors{scatter(x[0], all_indices, gathered("the updates for " + purpose, x[2], shares))};
  };
  // A rank with nothing to update may give an empty list, which has no integer dtype.
  const bool widens = indices.dtype() != uint64 && (indices.size() == 0 || is_integer(indices.dtype()));
  const Tensor listed = ops::reshaped(widens ? ops::cast(indices, int64) : indices, {indices.size()});
  return ops::call_as_effect(operation, run, {stop_gradient(base), listed, rows}, {type_of(base)})[0];
}

void restore_together(const state::Entries& entries, const std::function<void()>& restore) {
  counts_of_all("load_checkpoint", 0);
  state::Savepoint savepoint;
  std::exception_ptr failure;
  try {
    restore();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  const Shares failed = counts_of_all("the end of load_checkpoint", failure ? 1 : 0);
  if (failure) std::rethrow_exception(failure);
  if (const auto first = std::ranges::find(failed, 1); first != failed.end()) {
    throw ValueError(
        fmt::format("load_checkpoint: it failed on rank {}. Keep the file where all ranks can read it.",
                    first - failed.begin()));
  }
  const trace::Pause pause;
  state::Transaction transaction("load_checkpoint");
  for (const state::Entry& entry : entries) {
    if (is_mirrored(*entry.slot))
      transaction.set(entry.slot, copied_from(0, "loading " + entry.name, state::read(entry.slot)));
  }
  transaction.commit();
  savepoint.keep();
}

}  // namespace jacana::distribute
