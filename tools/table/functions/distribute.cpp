#include "jacana/distribute.hpp"

#include "tools/table/classes/descent.hpp"

namespace jacana::tools {
namespace {

/// Waiting for the other ranks must not stop the host's other threads.
template <auto function, class... Parameters>
auto waiting(const Parameters&... arguments) {
  const Unlocked unlocked;
  return function(arguments...);
}

void average_all_gradients(const Argument& params) {
  waiting<distribute::average_gradients>(variables_in(params));
}

Value jac_of_all_to_grad(const Argument& params, const Argument& aggregator,
                         const distribute::JacToGradOptions& options) {
  const std::optional<Tensor> weights = waiting<distribute::jac_to_grad>(
      variables_in(params), ours_or_function<jd::Aggregator>(aggregator), options);
  return weights ? Value(*weights) : Value();
}

Value traffic_so_far() {
  const distribute::Traffic traffic = distribute::traffic();
  return dict_of(std::vector<Named>{{"bytes_sent", traffic.bytes_sent}, {"exchanges", traffic.exchanges}});
}

}  // namespace

Entries distribute_functions() {
  return {
      {"distribute.rank()", waiting<distribute::rank>, "This process's number, from 0."},
      {"distribute.size()", waiting<distribute::size>, "The number of ranks: 1 without a launcher."},
      {"distribute.all_reduce(t, op='sum')", waiting<distribute::all_reduce, Tensor, std::string_view>,
       "The sum, mean, prod, min or max of all ranks' tensors, element by element."},
      {"distribute.all_gather(t)", waiting<distribute::all_gather, Tensor>,
       "All ranks' tensors, stacked along a new first axis."},
      {"distribute.broadcast(t, root=0)", waiting<distribute::broadcast, Tensor, int>, "The root's tensor."},
      {"distribute.average_gradients(params)", average_all_gradients,
       "Replaces each .grad with its mean over the ranks."},
      {"distribute.jac_to_grad(params, aggregator, rows='concat', retain_jac=False)", jac_of_all_to_grad,
       "jd.jac_to_grad for all ranks' rows together, or with rows='mean' for the mean of their .jac."},
      {"distribute.traffic()", traffic_so_far, "A dict of this rank's bytes_sent and exchanges so far."},
  };
}

}  // namespace jacana::tools
