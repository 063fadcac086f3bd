#pragma once

#include "jacana/derivatives.hpp"
#include "jacana/jd.hpp"
#include "jacana/variable.hpp"

/// Several processes, or ranks, under `mpirun` or `srun`. A program started without a launcher is one rank,
/// and never loads MPI.
///
/// All ranks must make the same calls in the same order, from one thread at a time. Only `rank`, `size` and
/// `traffic` may be called alone, once any first call has joined the ranks. Ranks that disagree all get a
/// `ValueError` that says what each was doing.
namespace jacana::distribute {

int rank();
int size();

/// For an application that has initialised MPI itself, and will finalise it: the ranks are those of this
/// communicator, given as `MPI_Comm_c2f(communicator)`. It must come before any other call.
void use_communicator(std::int64_t fortran_handle);

/// Collectives run at the call, or in program order under `jit`, even if nothing reads their results. Every
/// rank gets the same bits. A gradient through one is that of the sum of all ranks' losses.
///
/// `op` is "sum", "mean", "prod", "min" or "max". The dtype stays, but the mean of integers is float64.
Tensor all_reduce(const Tensor& x, std::string_view op = "sum");
/// The ranks' tensors, stacked along a new first axis.
Tensor all_gather(const Tensor& x);
/// The root's tensor. The others give one of the same shape and dtype.
Tensor broadcast(const Tensor& x, int root = 0);

struct MirroredOptions {
  std::string aggregation = "mean";  ///< Or "sum", or "first" for rank 0's value.
  std::optional<DType> dtype;
  bool trainable = true;
  bool autocast = false;
};

/// A Variable that holds the same bits on all ranks, starting from rank 0's value.
///
/// What is assigned, added or subtracted is aggregated over the ranks first. A scatter applies the updates of
/// all ranks, in their order. An optimizer steps by the mean of the ranks' gradients.
class MirroredVariable : public Variable {
 public:
  explicit MirroredVariable(const Tensor& value, const MirroredOptions& options = {});

  /// That of a mirrored Variable, and nothing for any other.
  static std::optional<std::string_view> aggregation_of(const Variable& variable);
};

/// Replaces each `grad` with its mean over the ranks, for use before the step, which takes that mean anyway.
void average_gradients(const std::vector<Variable>& params);

struct JacToGradOptions {
  /// With "concat" the Jacobian has all ranks' rows, in their order. With "mean" it is the mean of theirs.
  std::string rows = "concat";
  bool retain_jac = false;
};

/// `jd::jac_to_grad` for the Jacobian of all ranks. Each gets the same direction, and the same weights.
std::optional<Tensor> jac_to_grad(const jd::Variables& params, const jd::Aggregator& aggregator,
                                  const JacToGradOptions& options = {});

/// `jacana::jacobian`, with each rank computing a share of the rows or columns and receiving the rest.
/// All must give the same function and arguments.
Function jacobian(Function f, JacobianOptions options = {});

/// What this rank has sent since it started.
struct Traffic {
  std::int64_t bytes_sent = 0;  ///< Of tensors, counted once for each other rank that they are meant for.
  std::int64_t exchanges = 0;
};
Traffic traffic();

}  // namespace jacana::distribute
