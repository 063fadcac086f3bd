#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "runtime/descent/arguments.hpp"
#include "runtime/descent/blocks.hpp"
#include "runtime/descent/gramian.hpp"
#include "runtime/descent/pullbacks.hpp"
#include "runtime/jacobian/jacobian_builder.hpp"
#include "runtime/variables/entries.hpp"

namespace jacana::jd {
namespace {

/// The Jacobian of the losses' elements by some Variables, checked and not yet computed.
class Request {
 public:
  Request(std::string_view operation, const TapeState& tape, const Tensors& losses,
          const BackwardOptions& options)
      : tape_(tape),
        losses_(losses),
        // Whoever sets a chunk size counts in rows.
        plan_{.operation = operation,
              .mode = options.chunk_size ? Mode::reverse : Mode::automatic,
              .chunk_size = options.chunk_size} {
    check_targets(operation, "loss", losses);
    autodiff::check_plan(plan_);
    inputs_ = options.inputs ? state::distinct(*options.inputs) : variables_behind(tape, losses);
    origins_ = origins_of(operation, tape, inputs_);
    for (const Tensor& loss : losses) rows_ += loss.size();
  }

  const Variables& inputs() const { return inputs_; }
  std::int64_t rows() const { return rows_; }

  /// One for each input, and undefined where it is unconnected.
  Tensors blocks() const {
    const auto [equations, losses] = joined();
    return autodiff::jacobians(equations, origins_, {losses}, plan_)[0];
  }

  /// Undefined if all inputs are unconnected.
  Tensor gramian() const {
    const auto [equations, losses] = joined();
    return gramian_of(equations, origins_, losses);
  }

 private:
  /// The losses as one real vector, and the equations that lead to it.
  std::pair<std::vector<trace::Equation>, Tensor> joined() const {
    std::vector<trace::Equation> equations(tape_.equations().begin(), tape_.equations().end());
    // The tape has usually stopped, so the joining of the losses is recorded here.
    autodiff::Recording joining;
    joining.start();
    Tensors pieces;
    for (const Tensor& loss : losses_) {
      joining.watch(loss);
      pieces.push_back(reshape(real(loss), {loss.size()}));
    }
    const Tensor all_losses = pieces.size() == 1 ? pieces[0] : concat(pieces);
    joining.stop();
    equations.insert(equations.end(), joining.equations().begin(), joining.equations().end());
    return {std::move(equations), all_losses};
  }

  const TapeState& tape_;
  const Tensors& losses_;
  autodiff::JacobianPlan plan_;
  Variables inputs_;
  autodiff::Origins origins_;
  std::int64_t rows_ = 0;
};

}  // namespace

void backward(Tape& tape, const Tensors& losses, const BackwardOptions& options) {
  const Request request("backward", tape.internal(), losses, options);
  check_row_counts("backward", request.inputs(), request.rows());
  tape.internal().use([&] {
    state::Transaction changes("backward");
    add_to_jacs(request.inputs(), request.blocks(), request.rows(), changes);
    changes.commit();
    return true;
  });
}

Tensor gramian(Tape& tape, const Tensors& losses, const GramianOptions& options) {
  const Request request("gramian", tape.internal(), losses, {.inputs = options.inputs});
  const Tensor result = request.gramian();
  // Inputs that are unconnected still have a say in the dtype.
  DType dtype = request.inputs().empty() ? working_dtype(losses[0].dtype()) : float32;
  for (const Variable& input : request.inputs())
    dtype = result_type(dtype, working_dtype(input.true_dtype()));
  if (!result.defined()) return zeros({request.rows(), request.rows()}, {dtype, losses[0].device()});
  return astype(result, dtype);
}

}  // namespace jacana::jd
