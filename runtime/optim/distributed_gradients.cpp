#include "runtime/optim/distributed_gradients.hpp"

#include <algorithm>

#include "jacana/creation.hpp"
#include "jacana/distribute.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/reduction.hpp"
#include "jacana/transforms.hpp"
#include "runtime/collectives/checksum.hpp"
#include "runtime/collectives/reduce.hpp"
#include "runtime/primitives/views.hpp"
#include "runtime/variables/mirroring.hpp"

namespace jacana::distribute {
namespace {

/// The means. They are the gradients themselves if those are `equal` on all ranks, as after `jac_to_grad`.
Tensors means_unless(const Tensor& equal, const Tensors& gradients) {
  const auto average = [](const Tensors& own) { return averaged("an optimizer's step", own); };
  if (!equal.is_traced()) return equal.item<bool>() ? gradients : average(gradients);
  return cond(equal, [](const Tensors& own) { return own; }, average, gradients);
}

}  // namespace

StepInputs agreed_step(const std::vector<Variable>& params, StepInputs own) {
  if (std::ranges::none_of(params, [](const Variable& param) { return is_mirrored(param.internal()); }))
    return own;
  std::vector<std::size_t> mirrored;
  std::vector<double> present;
  Tensors gradients;
  for (std::size_t i = 0; i < params.size(); ++i) {
    const Tensor& gradient = own.gradients[i];
    if (is_mirrored(params[i].internal())) {
      mirrored.push_back(i);
      present.push_back(gradient.defined() ? 1 : 0);
      gradients.push_back(ops::or_zeros(gradient, params[i].internal().type));
    } else if (gradient.defined()) {
      own.allowed = own.allowed & all(isfinite(gradient));
    }
  }
  // One maximum over the ranks gives any veto, the greatest and the least checksum, which gradients exist on
  // some rank, and rank 0's rates (the others send 0).
  const Tensor checksum = checksum_of(gradients);
  const Tensor rates = reshape(rank() == 0 ? own.lr : zeros(own.lr.shape()), {-1});
  const Tensor veto = reshape(astype(~own.allowed, float64), {1});
  const Tensor vote = reduced("an optimizer's step, for a vote",
                              concat({veto, checksum, -checksum, asarray(present), rates}), greatest_of);
  own.lr = reshape(ops::slice(vote, 0, vote.size() - rates.size(), rates.size()), own.lr.shape());
  own.allowed = vote[0] == 0;
  const Tensors means = means_unless((vote[1] == -vote[3]) & (vote[2] == -vote[4]), gradients);
  for (std::size_t j = 0; j < mirrored.size(); ++j) {
    own.gradients[mirrored[j]] = means[j];
    if (present[j] == 0) own.wanted[mirrored[j]] = vote[static_cast<std::int64_t>(j) + 5] != 0;
  }
  return own;
}

void average_gradients(const std::vector<Variable>& params) {
  std::vector<state::SlotPointer> slots;
  Tensors gradients;
  std::string positions;
  for (const Variable& param : state::distinct(params)) {
    const Tensor gradient = state::read(param.internal().grad);
    positions += gradient.defined() ? 'x' : '-';
    if (!gradient.defined()) continue;
    slots.push_back(param.internal().grad);
    gradients.push_back(gradient);
  }
  const std::string purpose = "average_gradients (those marked in " + positions + ")";
  // Take part in a collective anyway, so that a rank that has gradients gets an error and does not hang.
  if (gradients.empty()) reduced(purpose, zeros({0}), sum_of);
  const Tensors means = averaged(purpose, gradients);
  state::Transaction transaction("average_gradients");
  for (std::size_t i = 0; i < slots.size(); ++i) transaction.set(slots[i], means[i]);
  transaction.commit();
}

}  // namespace jacana::distribute
