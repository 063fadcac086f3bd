#include "jacana/tape.hpp"

#include <fmt/core.h>

#include "jacana/creation.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/jacobian/jacobian_builder.hpp"
#include "runtime/jacobian/tape_state.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace autodiff;

std::optional<Tensor> reported(const Tensor& derivative, const TensorType& type, Unconnected unconnected) {
  if (!derivative.defined() && unconnected == Unconnected::none) return std::nullopt;
  return ops::or_zeros(derivative, type);
}

void check_same_batch(const Shape& target, const Shape& source) {
  if (!target.empty() && !source.empty() && target[0] == source[0]) return;
  throw ShapeError(
      fmt::format("batch_jacobian: the shapes of the target and the source are {} and {}, but they must "
                  "share their first axis. Put the batch first in both, or call jacobian().",
                  to_string(target), to_string(source)));
}

Derivatives tape_jacobians(detail::TapeState& tape, const Tensor& target, const Sources& sources,
                           const TapeJacobianOptions& options, bool batched) {
  const JacobianPlan plan{
      .operation = batched ? "batch_jacobian" : "jacobian",
      // Whoever sets a loop or a chunk size counts in rows.
      .mode = options.vectorize == Vectorize::off || options.chunk_size ? Mode::reverse : Mode::automatic,
      .vectorize = options.vectorize,
      .chunk_size = options.chunk_size,
      .batched = batched,
  };
  const Origins origins = tape.origins_of(plan.operation, sources);
  check_plan(plan);
  check_differentiable(plan.operation, "the target", target.dtype());
  for (const Origin& origin : origins) {
    if (batched) check_same_batch(target.shape(), origin.type.shape);
  }
  if (batched && target.ndim() == 0)
    throw ShapeError("batch_jacobian: the target is a scalar. Give it a batch axis, or call jacobian().");
  return tape.use([&] {
    const Tensors found = jacobians(tape.equations(), origins, {target}, plan)[0];
    Derivatives results;
    for (std::size_t i = 0; i < found.size(); ++i) {
      const TensorType type = jacobian_type(target.shape(), origins[i].type, batched);
      results.push_back(reported(found[i], type, batched ? Unconnected::zero : options.unconnected));
    }
    return results;
  });
}

}  // namespace

Tape::Tape(const TapeOptions& options) : state_(std::make_shared<detail::TapeState>(options.persistent)) {
  if (options.recording) start();
}

Tape::~Tape() {
  if (!state_->recording() || state_->listening()) return;
  // Another thread still reports to it, and cannot be told from here to stop.
  detail::TapeState::abandon(std::move(state_));
}

void Tape::start() { state_->resume(); }
void Tape::stop() { state_->pause(); }
void Tape::watch(const Source& source) { state_->watch_source(source); }

std::optional<Tensor> Tape::gradient(const Tensor& target, const Source& source,
                                     const GradientOptions& options) {
  return gradient(target, Sources{source}, options)[0];
}

Derivatives Tape::gradient(const Tensor& target, const Sources& sources, const GradientOptions& options) {
  return gradient(Tensors{target}, sources, Derivatives{options.output_gradients}, options.unconnected);
}

Derivatives Tape::gradient(const Tensors& targets, const Sources& sources,
                           const Derivatives& output_gradients, Unconnected unconnected) {
  const Origins origins = state_->origins_of("gradient", sources);
  if (!output_gradients.empty() && output_gradients.size() != targets.size()) {
    throw ValueError(fmt::format("gradient: there are {} output gradients for {} targets. Give one for each.",
                                 output_gradients.size(), targets.size()));
  }
  Tensors seeds;
  for (const Tensor& target : targets) {
    check_differentiable("gradient", "the target", target.dtype());
    const std::optional<Tensor> given =
        output_gradients.empty() ? std::nullopt : output_gradients[seeds.size()];
    seeds.push_back(given ? ops::moved(conforming("gradient", "an output gradient", *given, type_of(target)),
                                       device_of(target))
                          : ones_like(target));
  }
  return state_->use([&] {
    const Tensors found = transpose(linearize(state_->equations(), origins, targets), seeds);
    Derivatives results;
    for (std::size_t i = 0; i < found.size(); ++i)
      results.push_back(reported(found[i], origins[i].type, unconnected));
    return results;
  });
}

std::optional<Tensor> Tape::jacobian(const Tensor& target, const Source& source,
                                     const TapeJacobianOptions& options) {
  return jacobian(target, Sources{source}, options)[0];
}

Derivatives Tape::jacobian(const Tensor& target, const Sources& sources, const TapeJacobianOptions& options) {
  return tape_jacobians(*state_, target, sources, options, false);
}

Tensor Tape::batch_jacobian(const Tensor& target, const Source& source, const TapeJacobianOptions& options) {
  return batch_jacobian(target, Sources{source}, options)[0];
}

Tensors Tape::batch_jacobian(const Tensor& target, const Sources& sources,
                             const TapeJacobianOptions& options) {
  Tensors results;
  // Nothing may fail once the tape is used up.
  results.reserve(sources.size());
  for (const auto& block : tape_jacobians(*state_, target, sources, options, true))
    results.push_back(block.value_or(Tensor{}));
  return results;
}

}  // namespace jacana
