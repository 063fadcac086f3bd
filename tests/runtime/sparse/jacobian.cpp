#include "tests/runtime/random_program.hpp"
#include "tests/runtime/support.hpp"
#include "tests/support/catch.hpp"

namespace jacana::testing {
namespace {

/// The loop knows nothing of patterns.
Tensor row_by_row(const Function& f, const Tensor& x) {
  const Tensor dense = jacobian(f, {.mode = Mode::reverse, .vectorize = Vectorize::off})(x);
  return reshape(dense, {Tensor(f(x)).size(), x.size()});
}

TEST_CASE("sparse Jacobians of random programs equal the dense ones", "[sparse][differential]") {
  const SavedSettings saved;
  exec::set_guard_pages_enabled(true);
  for (const unsigned seed : seeds(200)) {
    const RandomProgram program(seed + 2000, RandomProgram::Kind::smooth);
    INFO(program.describe());
    const Tensor x = program.inputs()[0];
    // The second point finds the pattern of the first in the cache.
    for (const Tensor& at : {x, Tensor(-0.7 * x)}) {
      const SparseMatrix found = sparse_jacobian(program)(at);
      CHECK(difference(found.todense(), row_by_row(program, at), 1e-11) == "");
    }
  }
}

TEST_CASE("sparse Hessians of random programs equal the dense ones", "[sparse][differential]") {
  for (const unsigned seed : seeds(80)) {
    const RandomProgram program(seed + 3000, RandomProgram::Kind::smooth);
    INFO(program.describe());
    const Tensor x = program.inputs()[0];
    const Function f = [&](const Tensor& u) { return sum(sin(program({u})[0])); };
    CHECK(difference(sparse_hessian(f)(x)[0].todense(), row_by_row(grad(f), x), 1e-10) == "");
  }
}

TEST_CASE("dense Jacobians of many copies of random programs are block diagonal", "[sparse][differential]") {
  constexpr std::int64_t copies = 64;
  for (const unsigned seed : seeds(60)) {
    const RandomProgram program(seed + 4000, RandomProgram::Kind::smooth);
    INFO(program.describe());
    const Tensor x = program.inputs()[0];
    const Tensor block = row_by_row(program, x);
    if (block.size() == 0 || block.size() > 200) continue;
    const Tensor wanted = reshape(eye(copies), {copies, 1, copies, 1}) * expand_dims(block, {1});
    const Tensor found = jit(jacobian(vmap(program)))(stack(Tensors(copies, x)));
    CHECK(difference(reshape(found, wanted.shape()), wanted, 1e-11) == "");
  }
}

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
