#include <cmath>

#include "tests/support/catch.hpp"
#include "tests/support/tensors.hpp"

using namespace jacana;
using namespace jacana::testing;

TEST_CASE("einsum, tensordot and vecdot sum products", "[linalg]") {
  const Tensor a = reshape(arange(6), {2, 3});
  CHECK(doubles(einsum("ij,kj->ik", {a, a})) == Doubles{5, 14, 14, 50});
  CHECK(tensordot(a, a).item() == 55);
  CHECK(doubles(tensordot(a, a, {1}, {1})) == Doubles{5, 14, 14, 50});
  CHECK(doubles(vecdot(a, a, {.axis = 0})) == Doubles{9, 17, 29});
  CHECK_THROWS_AS(einsum("ij,jk", {a, a}), ShapeError);
}

TEST_CASE("eig gives eigenvalues with their vectors", "[linalg]") {
  const Tensor a = random_tensor({2, 4, 4}, 1);
  const auto [values, vectors] = linalg::eig(a);
  CHECK(max(abs(matmul(a, vectors) - (vectors * insert_axes(values, {1})))).item() < 1e-13);
  CHECK(all(isin(linalg::eigvals(a), values)).item<bool>());
}

TEST_CASE("factors multiply back to their matrix", "[linalg]") {
  const Tensor a = random_tensor({2, 4, 3}, 1);
  const auto [q, r] = linalg::qr(a, {.mode = "complete"});
  CHECK(difference(matmul(q, r), a, 1e-13).empty());
  const auto [u, s, vh] = linalg::svd(a, {.full_matrices = false});
  CHECK(difference(einsum("bik,bk,bkj->bij", {u, s, vh}), a, 1e-13).empty());

  const Tensor gram = matmul(matrix_transpose(a), a);
  const Tensor upper = linalg::cholesky(gram, {.upper = true});
  CHECK(difference(matmul(matrix_transpose(upper), upper), gram, 1e-13).empty());
  CHECK(difference(linalg::eigh(gram).eigenvalues, flip(square(s), {-1}), 1e-13).empty());
  CHECK(difference(linalg::matrix_norm(a, {.ord = "nuc"}), sum(s, {.axis = -1}), 1e-13).empty());
  CHECK(difference(linalg::matrix_norm(a, {.ord = 2.0}), max(s, {.axis = -1}), 1e-13).empty());
}

TEST_CASE("the Jacobian of a solve matches finite differences", "[linalg]") {
  const Tensor b = random_tensor({3}, 2);
  const auto f = [&](const Tensor& a) { return linalg::solve(a + (eye(3) * 5), b); };
  const Tensor a = random_tensor({3, 3}, 3);
  const auto mode = GENERATE(Mode::forward, Mode::reverse);
  CHECK(difference(jacobian(f, {.mode = mode})(a), finite_differences(f, a), 1e-7).empty());
}

TEST_CASE("a singular matrix has no inverse, but its determinant has a gradient", "[linalg]") {
  const Tensor a = reshape(asarray({1.0, 2.0, 2.0, 4.0}), {2, 2});
  CHECK(all(isnan(linalg::inv(a))).item<bool>());
  CHECK(linalg::matrix_rank(a).item() == 1);
  CHECK(doubles(grad(linalg::det)(a)) == Doubles{4, -2, -2, 1});
}

TEST_CASE("a cosine has one frequency", "[fft]") {
  const auto n = GENERATE(12, 15, 101);
  const Tensor x = cos(arange(n) * (4 * std::acos(-1.0) / n));
  const Tensor spectrum = fft::rfft(x, {.norm = "forward"});
  CHECK(difference(abs(spectrum), where(arange((n / 2) + 1) == 2, 0.5, 0.0), 1e-14).empty());
  CHECK(difference(fft::irfft(spectrum, {.n = n, .norm = "forward"}), x, 1e-14).empty());
}
