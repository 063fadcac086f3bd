#pragma once

#include <optional>
#include <variant>

#include "jacana/jacobian_options.hpp"
#include "jacana/tensor.hpp"
#include "jacana/variable.hpp"

namespace jacana {

namespace detail {
class TapeState;
}

/// What a derivative is taken with respect to.
using Source = std::variant<Tensor, Variable>;
using Sources = std::vector<Source>;
/// One for each source; empty where the source is unconnected.
using Derivatives = std::vector<std::optional<Tensor>>;

struct TapeOptions {
  bool persistent = false;  ///< Otherwise the first derivative uses the tape up.
  bool recording = true;    ///< Otherwise it waits for `start()`.
};

struct GradientOptions {
  std::optional<Tensor> output_gradients;  ///< Ones by default: the gradient of the target's sum.
  Unconnected unconnected = Unconnected::none;
};

struct TapeJacobianOptions {
  Vectorize vectorize = Vectorize::automatic;
  std::optional<std::int64_t> chunk_size;  ///< The most rows to batch at once.
  Unconnected unconnected = Unconnected::none;
};

/// Records the operations of this thread that depend on watched tensors or trainable Variables.
///
/// Every derivative has its source's dtype. A source listed twice gets the same result twice. Tapes nest.
class Tape {
 public:
  explicit Tape(const TapeOptions& options = {});
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  void start();
  /// Does nothing if the tape is not recording.
  void stop();
  void watch(const Source& source);

  std::optional<Tensor> gradient(const Tensor& target, const Source& source,
                                 const GradientOptions& options = {});
  Derivatives gradient(const Tensor& target, const Sources& sources, const GradientOptions& options = {});
  /// The sum over several targets, each with its own output gradient.
  Derivatives gradient(const Tensors& targets, const Sources& sources, const Derivatives& output_gradients,
                       Unconnected unconnected = Unconnected::none);

  /// The shape is the target's followed by the source's.
  std::optional<Tensor> jacobian(const Tensor& target, const Source& source,
                                 const TapeJacobianOptions& options = {});
  Derivatives jacobian(const Tensor& target, const Sources& sources, const TapeJacobianOptions& options = {});

  /// For each b on the shared first axis, the Jacobian of row b of the target by row b of the source. If the
  /// rows may mix, each takes passes of its own. An unconnected source always gets zeros.
  Tensor batch_jacobian(const Tensor& target, const Source& source, const TapeJacobianOptions& options = {});
  Tensors batch_jacobian(const Tensor& target, const Sources& sources,
                         const TapeJacobianOptions& options = {});

  detail::TapeState& internal() const { return *state_; }

 private:
  std::shared_ptr<detail::TapeState> state_;
};

}  // namespace jacana
