#include <cmath>
#include <map>
#include <random>

#include "kernels/routines/sparse/direct_solver.hpp"
#include "kernels/routines/sparse/normal_equations.hpp"
#include "tests/support/catch.hpp"

namespace jacana::kernels::sparse {
namespace {

using Numbers = std::vector<double>;
using Rows = std::vector<std::map<int, double>>;

struct Matrix {
  Matrix(const Rows& rows, int columns) : pattern{columns} {
    for (const auto& row : rows) {
      for (const auto& [column, value] : row) {
        pattern.indices.push_back(column);
        values.push_back(value);
      }
      pattern.end_row();
    }
  }

  Numbers times(const Numbers& x, bool transposed = false) const {
    Numbers y(transposed ? pattern.columns : pattern.rows());
    for (int row = 0, at = 0; row < pattern.rows(); ++row) {
      for (const int column : pattern[row])
        y[transposed ? column : row] += values[at++] * x[transposed ? row : column];
    }
    return y;
  }

  Pattern pattern;
  Numbers values;
};

Numbers random_numbers(int count, std::mt19937& random) {
  Numbers numbers(count);
  for (double& number : numbers) number = std::uniform_real_distribution(-1.0, 1.0)(random);
  return numbers;
}

/// NaN if either has one.
double distance(const Numbers& a, const Numbers& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return std::sqrt(sum);
}

/// Random links between blocks of unknowns, under a dominant diagonal. They fill in to a large dense corner.
Rows linked_blocks(int blocks, int width, bool symmetric, std::mt19937& random) {
  Rows rows(std::size_t{1} * blocks * width);
  for (int link = 0; link < 3 * blocks; ++link) {
    const int first = static_cast<int>(random() % blocks) * width;
    const int second = link < blocks ? link * width : static_cast<int>(random() % blocks) * width;
    for (int k = 0; k < width * width; ++k) {
      const double value = random_numbers(1, random)[0];
      rows[first + (k / width)][second + (k % width)] = value;
      if (symmetric) rows[second + (k % width)][first + (k / width)] = value;
      rows[second + (k / width)].try_emplace(second + (k % width), 0);
    }
  }
  for (int i = 0; i < std::ssize(rows); ++i) {
    double sum = 1;
    for (const auto& [column, value] : rows[i]) sum += std::abs(value);
    rows[i][i] = sum;
  }
  return rows;
}

struct SavedSettings {
  SavedSettings() = default;
  SavedSettings(const SavedSettings&) = delete;
  SavedSettings& operator=(const SavedSettings&) = delete;
  ~SavedSettings() {
    base::set_thread_count(threads);
    base::set_isa(to_string(isa));
  }

  int threads = base::thread_count();
  ir::Isa isa = base::isa();
};

TEST_CASE("each kind of matrix takes the cheapest stable factorisation, which solves both ways", "[sparse]") {
  using Method = Factorization::Method;
  const Method method = GENERATE(Method::cholesky, Method::diagonal_lu, Method::pivoted_lu);
  const auto [blocks, width] = GENERATE(table<int, int>({{5, 1}, {40, 2}, {700, 1}, {220, 3}, {60, 7}}));
  CAPTURE(method, blocks, width);
  std::mt19937 random(blocks);
  Rows rows = linked_blocks(blocks, width, method == Method::cholesky, random);
  if (method == Method::pivoted_lu) {
    std::ranges::rotate(rows, rows.begin() + 1);
    for (int i = 0; i < std::ssize(rows); ++i) rows[i][i] = 1e-9;
  }
  const Matrix a(rows, blocks * width);
  const SquarePattern square(a.pattern);
  const Factorization factorization(square, a.values);
  CHECK(factorization.method() == method);
  const Numbers x = random_numbers(blocks * width, random);
  for (const bool transposed : {false, true}) {
    Numbers found = a.times(x, transposed);
    factorization.solve(found, transposed);
    CHECK(distance(found, x) < 1e-12);
  }
}

TEST_CASE("a factor has the same bits on any number of threads and on each instruction set", "[sparse]") {
  std::mt19937 random(0);
  const Matrix a(linked_blocks(300, 3, GENERATE(true, false), random), 900);
  const SquarePattern square(a.pattern);
  const auto solution = [&] {
    Numbers x(900, 1);
    Factorization(square, a.values).solve(x, false);
    return x;
  };
  const SavedSettings saved;
  base::set_thread_count(1);
  const Numbers first = solution();
  base::set_thread_count(4);
  for (const ir::Isa isa : ir::all_isas) {
    if (!ir::can_run(isa)) continue;
    base::set_isa(to_string(isa));
    CHECK(solution() == first);
  }
}

TEST_CASE("a matrix that is symmetric up to rounding takes Cholesky, and no other does", "[sparse]") {
  const auto method_for = [](double entry) {
    const Matrix a({{{0, 2}, {1, 1}}, {{0, entry}, {1, 2}}}, 2);
    const SquarePattern square(a.pattern);
    return Factorization(square, a.values).method();
  };
  CHECK(method_for(1 + 3e-16) == Factorization::Method::cholesky);
  CHECK(method_for(1 + 1e-13) == Factorization::Method::diagonal_lu);
}

/// Each residual joins one of many blocks of 6 unknowns to two of a few blocks of 3.
Matrix bundle(int cameras, int points, std::mt19937& random) {
  Rows rows(std::size_t{12} * cameras);
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (const int first : {6 * (row % cameras), (6 * (row % cameras)) + 3,
                            (6 * cameras) + (3 * static_cast<int>(random() % points)),
                            (6 * cameras) + (3 * static_cast<int>(random() % points))}) {
      for (int j = 0; j < 3; ++j) rows[row][first + j] = random_numbers(1, random)[0];
    }
  }
  return {rows, (6 * cameras) + (3 * points)};
}

TEST_CASE("the normal equations are solved, and give the diagonal of their inverse", "[sparse]") {
  std::mt19937 random(0);
  const auto [cameras, points] = GENERATE(table<int, int>({{1, 1}, {4, 30}, {150, 50}}));
  const Matrix j = bundle(cameras, points, random);
  const int size = j.pattern.columns;
  const NormalEquations equations(j.pattern);
  const Numbers quarter_product = equations.product(j.values, Numbers(size, 2));
  const Numbers x = random_numbers(size, random);
  const Numbers image = j.times(x);
  CHECK(2 * std::sqrt(equations.quadratic_form(quarter_product, x)) ==
        Approx(distance(image, Numbers(image.size()))));
  CHECK_FALSE(equations.factor(quarter_product, Numbers(size, -100)));

  const Factor factor = equations.factor(quarter_product, Numbers(size, 0.5)).value();
  Numbers found = j.times(image, true);
  for (int i = 0; i < size; ++i) found[i] = (found[i] / 4) + (0.5 * x[i]);
  factor.solve(found);
  CHECK(distance(found, x) < 1e-12);

  Numbers diagonal;
  for (int i = 0; i < size; ++i) {
    Numbers column(size);
    column[i] = 1;
    factor.solve(column);
    diagonal.push_back(column[i]);
  }
  CHECK(distance(inverse_diagonal(factor), diagonal) < 1e-12);
}

TEST_CASE("independent blocks are eliminated first, so that only their Schur complement fills in",
          "[sparse]") {
  std::mt19937 random(0);
  const Matrix j = bundle(400, 20, random);
  const NormalEquations equations(j.pattern);
  const Numbers ones(j.pattern.columns, 1);
  const Factor factor = equations.factor(equations.product(j.values, ones), ones).value();
  CHECK(factor.analysis().value_count <= (400 * 6 * (6 + 60)) + (60 * 60));
}

}  // namespace
}  // namespace jacana::kernels::sparse
