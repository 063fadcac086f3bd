#pragma once

#include "jacana/optim.hpp"
#include "runtime/variables/entries.hpp"

namespace jacana::optim {

/// An optimizer's formula, with the options of one group.
class UpdateRule {
 public:
  /// One piece of state that each Variable has.
  struct Buffer {
    std::string name;
    bool is_counter = false;  ///< An int64 scalar. Otherwise it has the Variable's shape.
  };

  virtual ~UpdateRule() = default;
  virtual std::vector<Buffer> buffers() const = 0;
  /// The new value, followed by the new buffers. `lr` is float64; the others have the working dtype.
  virtual Tensors advance(const Tensor& value, const Tensor& gradient, const Tensors& buffers,
                          const Tensor& lr) const = 0;
};

/// What optimizers share: their Variables, their state, and the step that changes all of it or none.
class Optimizer::Method {
 public:
  Method(std::string_view name, Groups<std::shared_ptr<const UpdateRule>> groups);

  const std::vector<Variable>& params() const { return params_; }
  const Variable& lr() const { return lr_; }
  /// A new value for `lr()`. One that is not valid raises, at once or when the compiled function runs.
  Tensor checked_lr(const Tensor& rate) const;
  void list_state(state::Entries& entries) const;

  /// Adds a step to the transaction, to be taken if `allowed` and all gradients are finite. Returns whether
  /// it is.
  Tensor propose_step(state::Transaction& transaction, const Tensor& allowed) const;

 private:
  std::vector<std::shared_ptr<const UpdateRule>> rules_;
  std::vector<Variable> params_;
  Variable lr_;
  /// For each Variable: the number of its group, and one Variable for each buffer of that group's rule.
  std::vector<std::size_t> group_of_;
  std::vector<std::vector<Variable>> state_;
};

/// In the order of their first positions. Throws if there is none, or one has no derivative.
std::vector<Variable> distinct_variables(std::string_view operation, const std::vector<Variable>& variables);

using state::entry_of;
using state::slot_of;

}  // namespace jacana::optim
