#pragma once

#include "jacana/optim.hpp"
#include "runtime/variables/entries.hpp"

namespace jacana::optim {

/// What optimizers share: their Variables, their state, and the step that changes all of it or none.
class Optimizer::Method {
 public:
  /// One piece of state that each Variable has.
  struct Buffer {
    std::string name;
    bool is_counter = false;  ///< An int64 scalar. Otherwise it has the Variable's shape.
  };

  Method(std::string_view name, const std::vector<Variable>& params, double lr, std::vector<Buffer> buffers);
  virtual ~Method() = default;

  const std::vector<Variable>& params() const { return params_; }
  const Variable& lr() const { return lr_; }
  void list_state(state::Entries& entries) const;

  /// Adds a step to the transaction, to be taken if `allowed` and all gradients are finite. Returns whether
  /// it is.
  Tensor propose_step(state::Transaction& transaction, const Tensor& allowed) const;

 private:
  /// The new value, followed by the new buffers. `lr` is float64; the others have the working dtype.
  virtual Tensors advance(const Tensor& value, const Tensor& gradient, const Tensors& buffers,
                          const Tensor& lr) const = 0;

  std::vector<Variable> params_;
  Variable lr_;
  std::vector<Buffer> buffers_;
  /// For each Variable, one for each of `buffers_`.
  std::vector<std::vector<Variable>> state_;
};

/// In the order of their first positions. Throws if there is none, or one has no derivative.
std::vector<Variable> distinct_variables(std::string_view operation, const std::vector<Variable>& variables);

using state::entry_of;
using state::slot_of;

}  // namespace jacana::optim
