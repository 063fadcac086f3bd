#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "runtime/descent/blocks.hpp"
#include "runtime/descent/gramian.hpp"
#include "runtime/descent/pullbacks.hpp"
#include "runtime/jacobian/jacobian_builder.hpp"
#include "runtime/variables/entries.hpp"

namespace jacana::jd {
namespace {

/// The Jacobian of the losses' elements by some Variables, checked and not yet computed.
struct Request {
  Variables inputs;
  autodiff::Origins origins;
  autodiff::JacobianPlan plan;
  std::int64_t rows = 0;
};

Request checked_request(std::string_view operation, const TapeState& tape, const Tensors& losses,
                        const BackwardOptions& options) {
  // A chunk size counts rows, so it implies reverse mode.
  const Mode mode = options.chunk_size ? Mode::reverse : Mode::automatic;
  Request request{.plan = {.operation = operation, .mode = mode, .chunk_size = options.chunk_size}};
  check_targets(operation, "loss", losses);
  autodiff::check_plan(request.plan);
  request.inputs = options.inputs ? state::distinct(*options.inputs) : upstream_variables(tape, losses);
  request.origins = origins_of(operation, tape, request.inputs);
  for (const Tensor& loss : losses) request.rows += loss.size();
  return request;
}

/// The equations that lead to the losses as one real vector, and that vector.
std::pair<std::vector<trace::Equation>, Tensor> joined_losses(const TapeState& tape, const Tensors& losses) {
  std::vector<trace::Equation> equations(tape.equations().begin(), tape.equations().end());
  // The tape has usually stopped, so the joining of the losses is recorded here.
  autodiff::Recording joining;
  joining.start();
  Tensors pieces;
  for (const Tensor& loss : losses) {
    joining.watch(loss);
    pieces.push_back(reshape(real(loss), {loss.size()}));
  }
  const Tensor all_losses = pieces.size() == 1 ? pieces[0] : concat(pieces);
  joining.stop();
  equations.insert(equations.end(), joining.equations().begin(), joining.equations().end());
  return {std::move(equations), all_losses};
}

/// One for each input, and undefined where it is unconnected.
Tensors jacobian_blocks(const Request& request, const TapeState& tape, const Tensors& losses) {
  const auto [equations, vector] = joined_losses(tape, losses);
  return autodiff::jacobians(equations, request.origins, {vector}, request.plan)[0];
}

}  // namespace

void backward(Tape& tape, const Tensors& losses, const BackwardOptions& options) {
  const Request request = checked_request("backward", tape.internal(), losses, options);
  check_row_counts("backward", request.inputs, request.rows);
  tape.internal().use([&] {
    state::Transaction changes("backward");
    add_to_jacs(request.inputs, jacobian_blocks(request, tape.internal(), losses), request.rows, changes);
    changes.commit();
    return true;
  });
}

Tensor gramian(Tape& tape, const Tensors& losses, const GramianOptions& options) {
  const Request request = checked_request("gramian", tape.internal(), losses, {.inputs = options.inputs});
  const auto [equations, vector] = joined_losses(tape.internal(), losses);
  const Tensor result = gramian_of(equations, request.origins, vector);
  // Inputs that are unconnected still take part in choosing the dtype.
  DType dtype = request.inputs.empty() ? working_dtype(losses[0].dtype()) : float32;
  for (const Variable& input : request.inputs) dtype = result_type(dtype, working_dtype(input.true_dtype()));
  if (!result.defined()) return zeros({request.rows, request.rows}, {dtype, losses[0].device()});
  return astype(result, dtype);
}

}  // namespace jacana::jd
