#pragma once

#include "jit/exec/program.hpp"
#include "jit/rewrite/touched_rows.hpp"
#include "runtime/variables/state.hpp"

/// Changes of slots that cost only the rows that they touch.
namespace jacana::state {

/// An output that may be rows. `data` is then the rest: a scalar, or a Variable's whole earlier value.
struct Computed {
  ir::Buffer data;
  std::optional<Rows> rows;
};

/// What a slot can take in the place of a dense value of this type.
passes::RowsOver rows_wanted(const Slot& slot, const TensorType& type);

/// A compiled graph of which some outputs are rows. Threads may share it.
class RowProgram {
 public:
  /// Null if the graph has no such output.
  static std::shared_ptr<const RowProgram> compile(const ir::Graph& graph,
                                                   std::span<const passes::RowsOver> wanted,
                                                   ir::Device device);

  RowProgram(ir::Graph dense, const passes::RowGraph& rows);

  std::vector<Computed> run(std::span<const ir::Buffer> inputs) const;

 private:
  std::vector<Computed> run_dense(std::span<const ir::Buffer> inputs) const;

  exec::Target target_;
  std::shared_ptr<const exec::Program> program_;
  std::vector<passes::RowOutput> outputs_;
  ir::Graph dense_graph_;
  mutable base::Mutex mutex_;
  /// Compiled by the first run that changes the other rows too, and used from then on.
  mutable std::shared_ptr<const exec::Program> dense_;
};

/// Evaluates deferred values, if some of them can stay rows. Those are left deferred, and the others get
/// their data. `wanted` is for the first values, and so is the result. It is empty if nothing was done.
std::vector<Computed> evaluate_as_rows(const ir::Values& values, std::span<const passes::RowsOver> wanted);

}  // namespace jacana::state
