#include "tests/support/catch.hpp"
#include "tests/support/tensors.hpp"

namespace jacana::testing {
namespace {

TEST_CASE("a sparse matrix is returned from jit", "[sparse]") {
  const auto steps = [](const Tensor& x) { return square(diff(x)); };
  const SparseFunction compiled = jit(sparse_jacobian(steps));
  for (const double scale : {1.0, 0.0}) {
    const SparseMatrix found = compiled(scale * asarray({1.0, 2.0, 4.0}));
    CHECK(found.shape() == Shape{2, 3});
    CHECK(found.indptr().to_vector<int>() == std::vector{0, 2, 4});
    CHECK(found.indices().to_vector<int>() == std::vector{0, 1, 1, 2});
    CHECK(doubles(found.data()) == Doubles{-2 * scale, 2 * scale, -4 * scale, 4 * scale});
    CHECK(doubles(matmul(found, asarray({1.0, 0.0, 2.0}))) == Doubles{-2 * scale, 8 * scale});
  }
}

TEST_CASE("a sparse fit takes indices as arguments", "[sparse][least_squares]") {
  const auto misses = [](const Tensor& x, const Tensor& at, const Tensor& y) { return take(x, at) - y; };
  const LeastSquaresResult fit = least_squares(
      misses, zeros({2}), {.args = {asarray({0, 1, 0}), asarray({1.0, 5.0, 3.0})}, .sparse = true});
  CHECK(difference(fit.x, asarray({2.0, 5.0}), 1e-12) == "");
  CHECK(fit.sparse_jacobian.value().indices().to_vector<int>() == std::vector{0, 1, 0});
}

}  // namespace
}  // namespace jacana::testing
