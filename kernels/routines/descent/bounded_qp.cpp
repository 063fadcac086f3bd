#include "kernels/routines/descent/bounded_qp.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace jacana::kernels::descent {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();

}  // namespace

/// One problem. At its solution z >= 0, the gradient H z + q is >= 0, and in each element one of the two is
/// zero.
class BoundedQp::Search {
 public:
  /// `bounds` is H^-1 q, or empty.
  Search(const BoundedQp& qp, Values q, Values bounds) : qp_(qp), size_(qp.size_), q_(q), bounds_(bounds) {}

  Vector run(std::vector<bool> free) {
    free_ = std::move(free);
    constexpr int patience = 3;
    std::size_t fewest = size_ + 1;
    for (int tries = patience; tries >= 0; --tries) {
      if (!solve_by_bound_set() && !solve_by_free_set()) break;
      const std::vector<Index> wrong = wrong_guesses();
      if (wrong.empty()) return z_;
      if (wrong.size() < fewest) tries = patience + 1;
      fewest = std::min(fewest, wrong.size());
      for (const Index j : wrong) free_[j].flip();
    }
    return descend();
  }

 private:
  void list_members(bool free) {
    members_.clear();
    for (Index j = 0; j < size_; ++j) {
      if (free_[j] == free) members_.push_back(j);
    }
  }

  /// Finds the x that is zero outside `members_`, and the y = A x + sign b that is zero inside.
  bool solve_members(Square a, double sign, Values b, Vector& x, Vector& y) {
    if (!factors_.factor(a, members_)) return false;
    part_.clear();
    for (const Index j : members_) part_.push_back(-sign * b[j]);
    factors_.solve(part_);
    x.assign(size_, 0);
    for (std::size_t k = 0; k < members_.size(); ++k) x[members_[k]] = part_[k];
    y.resize(size_);
    auto member = members_.begin();
    for (Index j = 0; j < size_; ++j) {
      const bool inside = member != members_.end() && *member == j;
      y[j] = inside ? 0 : dot(a.row(j), x) + (sign * b[j]);
      member += inside ? 1 : 0;
    }
    return true;
  }

  bool solve_by_free_set() {
    list_members(true);
    return solve_members(qp_.hessian(), 1, q_, z_, gradient_);
  }

  bool solve_by_bound_set() {
    if (qp_.inverse_.empty() || bounds_.empty()) return false;
    list_members(false);
    return 2 * std::ssize(members_) < size_ &&
           solve_members({qp_.inverse_.data(), size_}, -1, bounds_, gradient_, z_);
  }

  /// A gradient element that is negative by rounding alone does not count, or a tie would be exchanged for
  /// ever.
  std::vector<Index> wrong_guesses() const {
    double reach = 0;
    for (Index j = 0; j < size_; ++j) reach += qp_.root_diagonal_[j] * std::abs(z_[j]);
    std::vector<Index> wrong;
    for (Index j = 0; j < size_; ++j) {
      const double noise = 4 * epsilon * ((qp_.root_diagonal_[j] * reach) + std::abs(q_[j]));
      if (free_[j] ? z_[j] < 0 : gradient_[j] < -noise) wrong.push_back(j);
    }
    return wrong;
  }

  /// Moves `point` towards `z_` until the free elements that block it are found, and binds those.
  /// False if there are none.
  bool bind_blockers(Vector& point) {
    const auto room = [&](Index j) { return z_[j] < 0 ? point[j] / (point[j] - z_[j]) : 2.0; };
    double step = 2;
    for (Index j = 0; j < size_; ++j) step = std::min(step, room(j));
    if (step > 1) return false;
    for (Index j = 0; j < size_; ++j) {
      if (room(j) == step) free_[j] = false;
      point[j] = free_[j] ? std::max(0.0, point[j] + (step * (z_[j] - point[j]))) : 0;
    }
    return true;
  }

  /// Lawson and Hanson's method. It ends, since no free set can come twice while the objective falls.
  Vector descend() {
    z_.resize(size_);
    Vector point(size_);
    for (Index j = 0; j < size_; ++j) {
      free_[j] = z_[j] > 0;
      point[j] = free_[j] ? z_[j] : 0;
    }
    // Rounding can hide the fall of a step that is still worth taking.
    Index spare_steps = size_;
    for (double lowest = std::numeric_limits<double>::infinity();;) {
      do {
        if (!solve_by_free_set()) return failure(size_);
      } while (bind_blockers(point));
      const double objective = dot(q_, z_) / 2;
      const std::vector<Index> wrong = wrong_guesses();
      if (!(objective < lowest)) --spare_steps;
      if (wrong.empty() || spare_steps < 0) return z_;
      lowest = std::min(lowest, objective);
      point = z_;
      free_[std::ranges::min(wrong, {}, [&](Index j) { return gradient_[j] / qp_.root_diagonal_[j]; })] =
          true;
    }
  }

  const BoundedQp& qp_;
  Index size_;
  Values q_;
  Values bounds_;
  std::vector<bool> free_;
  std::vector<Index> members_;
  Cholesky factors_;
  Vector part_;
  Vector z_;
  Vector gradient_;
};

BoundedQp::BoundedQp(Vector matrix, Index size, double ridge) : size_(size), hessian_(std::move(matrix)) {
  // Enough for a Gramian that was rounded to half precision.
  constexpr double most_repair = 0.1;
  const auto add_ridge = [&](double amount) {
    for (Index i = 0; i < size; ++i) hessian_[(i * size) + i] += amount;
  };
  add_ridge(ridge);
  convex_ = whole_.factor(hessian());
  for (double extra = std::max(ridge, 64 * epsilon); !convex_ && extra <= most_repair; extra *= 10) {
    add_ridge(extra);
    convex_ = whole_.factor(hessian());
  }
  for (Index i = 0; i < size; ++i) root_diagonal_.push_back(clamped_sqrt(hessian()(i, i)));
}

void BoundedQp::invert() {
  // Beyond this, solving with the inverse loses digits that solving with a part of H keeps.
  constexpr double largest_element = 1e6;
  Vector inverse;
  for (Index i = 0; i < size_; ++i) {
    Vector column(size_);
    column[i] = 1;
    whole_.solve(column);
    if (!(column[i] <= largest_element)) return;
    inverse.insert(inverse.end(), column.begin(), column.end());
  }
  inverse_ = std::move(inverse);
}

Vector BoundedQp::solve(Values q, Values guess) const {
  std::vector<bool> free(size_);
  for (Index j = 0; j < size_; ++j) free[j] = guess[j] > 0;
  return Search(*this, q, {}).run(std::move(free));
}

Vector BoundedQp::project(Values bounds) const {
  Vector q(size_);
  for (Index j = 0; j < size_; ++j) {
    if (bounds[j] != 0) add_scaled(q, bounds[j], hessian().row(j));
  }
  std::vector<bool> free(size_);
  for (Index j = 0; j < size_; ++j) free[j] = q[j] < 0;
  if (std::ranges::count(free, true) == 0) return {bounds.begin(), bounds.end()};
  Vector v = Search(*this, q, bounds).run(std::move(free));
  add_scaled(v, 1, bounds);
  return v;
}

}  // namespace jacana::kernels::descent
