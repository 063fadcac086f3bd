#pragma once

#include "jacana/tensor.hpp"
#include "kernels/routines/descent/dense.hpp"

namespace jacana::jd {

namespace solvers = kernels::descent;

/// What a solver is given when its node of the graph runs.
struct Problem {
  solvers::Square matrix;
  std::vector<solvers::Values> operands;
  solvers::Values parameters;

  solvers::Square square(std::size_t operand) const { return {operands[operand].data(), matrix.size}; }
  solvers::Index count(std::size_t parameter) const;
};

/// One vector for each result.
using Solution = std::vector<solvers::Vector>;

/// A plain function, so that a solver's name and parameters identify it in the schedule cache.
using Solver = Solution (*)(const Problem&);

struct SolverCall {
  std::string_view name;  ///< Of this solver alone, with static storage.
  Solver solver;
  solvers::Vector parameters;
  Tensors operands;
  /// The first result has one number for each row. These are the shapes of any more.
  std::vector<Shape> more_results;
};

/// Runs a solver on a square matrix when a result is evaluated. The results are float64 and have no
/// derivative. If any input is not finite they are NaN, and the solver does not run.
Tensors solve(const Tensor& matrix, const SolverCall& call);

}  // namespace jacana::jd
