#pragma once

#include "jit/base/mutex.hpp"
#include "runtime/core/program.hpp"
#include "runtime/variables/hold.hpp"
#include "runtime/variables/rows.hpp"

/// All that can change lives in slots, so that `jit` keeps it live and a call that fails leaves it whole.
namespace jacana::state {

/// Holds an evaluated tensor, or nothing. Threads may share it.
class Slot {
 public:
  struct Content {
    TensorType type;
    ir::Buffer data;
    /// With these, `data` is one number for all the other elements. A Variable's value is always dense.
    std::optional<Rows> rows = std::nullopt;
  };

  virtual ~Slot() = default;
  virtual bool is_variable() const { return false; }

  // These bypass any trace. Other code calls `read` and uses a `Transaction`.
  std::optional<Content> load() const;
  /// Whether it holds this type, or nothing.
  bool holds(const std::optional<TensorType>& type) const;
  /// Says the same, and gives the dense data if there is some.
  ir::Buffer data_if(const std::optional<TensorType>& type, bool& matches) const;
  void store(std::optional<Content> content);

  /// The number of the thread whose `Hold` has taken it, or zero.
  std::uint64_t holder = 0;

 private:
  friend class Savepoint;

  mutable base::Mutex mutex_;
  std::optional<Content> content_;
};

using SlotPointer = std::shared_ptr<Slot>;

/// A snapshot, undefined if the slot is empty. If the slot is a Variable's value, active tapes record the
/// read.
Tensor read(const SlotPointer& slot);

/// Changes that happen together or not at all. No other thread changes what is read while it lives.
class Transaction {
 public:
  explicit Transaction(std::string_view operation) : operation_(operation) {}

  /// An undefined value empties the slot. Until `commit`, reads give the old value.
  void set(SlotPointer slot, Tensor value);
  /// Evaluates the values, and `results` with them, and only then changes the slots. A few rows of a Variable
  /// change in place if no tensor is left that was made from its old value.
  void commit(const Tensors& results = {});

 private:
  Hold hold_;
  std::string_view operation_;
  std::vector<SlotPointer> slots_;
  Tensors values_;
};

/// The trace of a `jit`. The slots that it reads become hidden inputs, and those that it writes outputs.
///
/// It also keeps the equations that do not depend on its inputs, since a later call may be under a tape that
/// watches what they do depend on.
class StatefulTrace : public trace::Trace {
 public:
  struct Use {
    SlotPointer slot;
    /// The trace then holds only for calls that find the type of `initial` there, or nothing if it is
    /// undefined.
    bool depends_on_content = false;
    Tensor initial;
    bool written = false;
    Tensor latest;
  };

  StatefulTrace() : Trace("jit") {}

  void observe(const trace::Equation& equation, TraceId /*owner*/) override { keep(equation); }
  Tensor read(const SlotPointer& slot);
  void write(const SlotPointer& slot, Tensor value);
  /// Null unless the trace has written the slot.
  const Tensor* written_to(const Slot& slot) const;
  /// Its hidden inputs come in this order.
  std::vector<Use> uses_by_input() const;
  /// The function made a Variable. If it keeps no handle to it, each call starts from its initial state.
  void note_made(std::shared_ptr<detail::VariableState> variable) { made_.push_back(std::move(variable)); }

 private:
  Use& use_of(const SlotPointer& slot);

  std::vector<Use> uses_;
  std::vector<std::shared_ptr<detail::VariableState>> made_;
  std::unordered_map<const Slot*, std::size_t> positions_;
};

/// Null outside any.
StatefulTrace* innermost_jit();

/// Whether `read` would find a tensor of this type, or nothing.
bool holds(const SlotPointer& slot, const std::optional<TensorType>& type);

}  // namespace jacana::state

namespace jacana {

/// What all handles to one Variable share. As a slot it holds the value, in the true dtype, and is never
/// empty.
struct detail::VariableState : state::Slot, std::enable_shared_from_this<VariableState> {
  bool is_variable() const override { return true; }

  TensorType type;
  bool trainable = true;
  bool autocast = false;
  state::SlotPointer grad = std::make_shared<state::Slot>();
  state::SlotPointer jac = std::make_shared<state::Slot>();
};

}  // namespace jacana
