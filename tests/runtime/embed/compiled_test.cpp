#include <cmath>
#include <jacana/jacana.hpp>
#include <random>
#include <thread>

#include "tests/runtime/embed/allocations.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/sanitizer.hpp"

namespace {

using namespace jacana;
using test::allocations_and_locks_in;
using Numbers = std::vector<double>;

struct Case {
  const char* name;
  Shape shape;
  Function f;
};

Tensor mixed(const Tensor& x) { return tanh(matmul(x, transpose(x)) / 8); }

Tensor mixed_batch(const Tensor& x) { return tanh(matmul(x * x, x) / 8); }

Tensor scanned(const Tensor& x, const Tensor& start, const std::function<Tensor(const Tensor&)>& step,
               int length) {
  const auto body = [&](const Tensors& carry, const Tensors&) { return ScanResult{{step(carry[0])}}; };
  return scan(body, {start * sum(x)}, {}, {.length = length}).carry[0];
}

/// One for each kind of step that a program can have.
std::vector<Case> cases() {
  return {
      {"a Jacobian", {6}, value_and_jacobian([](const Tensor& x) { return sqrt(x) * sum(sin(x)); })},
      {"repeated and untouched results",
       {5},
       [](const Tensor& x) {
         const Tensor y = exp(x);
         return Tensors{y, x, y};
       }},
      {"a constant", {4}, [c = asarray({1.0, 2.0, 3.0, 4.0})](const Tensor& x) { return Tensors{x * c, c}; }},
      {"batched products in tiles",
       {1024, 24, 24},
       [](const Tensor& x) { return sum(mixed_batch(x), {.axis = 2}); }},
      {"no elements", {0}, [](const Tensor& x) { return Tensors{exp(x), sum(x)}; }},
      {"a large kernel", {100'000}, [](const Tensor& x) { return x * x; }},
      {"a packed product", {96, 200}, mixed},
      {"a deep product", {20, 8192}, mixed},
      {"tiles",
       {2048, 128},
       [](const Tensor& x) { return cumulative_sum(cumulative_sum(x, {.axis = 1}), {.axis = 1}); }},
      {"many operands", {80}, [](const Tensor& x) { return unstack(sin(x)); }},
      {"a loop of kernels", {24, 24}, [](const Tensor& x) { return scanned(x, x, mixed, 3); }},
      {"a loop in one kernel",
       {3},
       [](const Tensor& x) { return scanned(x, x, [](const Tensor& c) { return cos(c); }, 50); }},
      {"a loop that polls",
       {3},
       [](const Tensor& x) {
         return scanned(
             x, x, [](const Tensor& c) { return c * 0.5 + 1; }, config::isa() == "portable" ? 5 : 30'000'001);
       }},
      {"a branch",
       {24, 24},
       [](const Tensor& x) {
         return cond(x[0][0] > 0, mixed, [](const Tensor& y) { return mixed(mixed(y)) + y; }, {x});
       }},
      {"a while loop",
       {24, 24},
       [](const Tensor& x) {
         const auto large = [](const Tensor& y) { return max(abs(y)) > 0.5; };
         return while_loop(large, [](const Tensor& y) { return mixed(y) / 2; }, {x});
       }},
  };
}

bool agree(const Numbers& a, const Numbers& b) {
  return std::ranges::equal(a, b,
                            [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

void check_case(const Case& tried) {
  CompiledFunction compiled(tried.f, {zeros(tried.shape)});
  CHECK(compiled.allocating_routines().empty());
  std::vector<Numbers> results;
  for (const auto& layout : compiled.outputs()) results.emplace_back(element_count(layout.shape));
  const std::vector<OutputBuffer> outputs(results.begin(), results.end());
  std::mt19937 random(1);
  Numbers x(element_count(tried.shape));
  const std::array<InputBuffer, 1> inputs = {x};
  for (const double first : {1.0, -1.0, 0.0}) {
    for (double& element : x) element = std::uniform_real_distribution(0.1, 1.0)(random);
    if (!x.empty()) x[0] = first;
    std::int64_t counted = -1;
    // A fresh thread has none of the memory that threads keep.
    std::thread([&] { counted = allocations_and_locks_in([&] { compiled.run(inputs, outputs); }); }).join();
    CHECK(counted == 0);
    const Tensors expected = jit(tried.f)(copy_from(x.data(), tried.shape, float64));
    for (std::size_t i = 0; i < results.size(); ++i)
      CHECK(agree(results[i], expected[i].to_vector<double>()));
  }
}

TEST_CASE("no run of a compiled function allocates or locks, not even the first", "[compiled]") {
  const std::string widest(config::isa());
  for (const std::string& isa : {widest, std::string("portable")}) {
    config::set_isa(isa);
    for (const Case& tried : cases()) {
      CAPTURE(isa, tried.name);
      check_case(tried);
    }
  }
  config::set_isa(widest);
}

#ifndef JACANA_SANITIZED
TEST_CASE("the count sees the library's allocations", "[compiled]") {
  const Tensor x = ones({3});
  CHECK(allocations_and_locks_in([&] { eval(sin(x)); }) > 0);
}
#endif

TEST_CASE("copies of a compiled function run side by side", "[compiled]") {
  const bool parallel = GENERATE(false, true);
  const auto gramian = [](const Tensor& x) { return matmul(x + 1, transpose(x + 1)); };
  const CompiledFunction original(gramian, {zeros({64, 128})}, {.parallel = parallel});
  std::array<bool, 3> right{};
  std::vector<std::jthread> threads;
  for (std::size_t id = 0; id < right.size(); ++id) {
    threads.emplace_back([&right, id, own = original]() mutable {
      const Numbers x(std::size_t{64} * 128, static_cast<double>(id));
      Numbers y(std::size_t{64} * 64);
      right[id] = true;
      for (int turn = 0; turn < 50; ++turn) {
        own.run({x}, {y});
        right[id] &= y == Numbers(y.size(), 128.0 * (x[0] + 1) * (x[0] + 1));
      }
    });
  }
  threads.clear();
  CHECK(right == std::array{true, true, true});
}

TEST_CASE("a routine of a library runs, and is named", "[compiled]") {
  CompiledFunction values([](const Tensor& a) { return linalg::eigvalsh(a); }, {eye(2)});
  CHECK(!values.allocating_routines().empty());
  std::array<double, 2> x{};
  values.run({std::array{4.0, 0.0, 0.0, 2.0}}, {x});
  CHECK(x == std::array{2.0, 4.0});
}

TEST_CASE("a small solve needs no routine", "[compiled]") {
  CompiledFunction solve([](const Tensor& a, const Tensor& b) { return linalg::solve(a, b); },
                         {eye(2), zeros({2})});
  CHECK(solve.allocating_routines().empty());
  std::array<double, 2> x{};
  solve.run({std::array{2.0, 0.0, 0.0, 4.0}, std::array{1.0, 1.0}}, {x});
  CHECK(x == std::array{0.5, 0.25});
}

TEST_CASE("wrong buffers are refused before anything is written", "[compiled]") {
  CompiledFunction pick([](const Tensor& x, const Tensor& at) { return Tensors{take(x, at), -x}; },
                        {zeros({2}), zeros({1}, {.dtype = int64})});
  std::array x = {1.0, 2.0};
  std::array<std::int64_t, 1> at = {1};
  std::array<double, 1> y{};
  std::array<double, 2> z{};
  CHECK_THROWS_AS(pick.run({x}, {y, z}), ValueError);
  CHECK_THROWS_AS(pick.run({x, at}, {y, Numbers(3)}), ShapeError);
  CHECK_THROWS_AS(pick.run({std::array{1.0F, 2.0F}, at}, {y, z}), TypeError);
  CHECK_THROWS_AS(pick.run({x, at}, {y, x}), ValueError);
  CHECK_THROWS_AS(pick.run({x, at}, {{&z[1], 1}, z}), ValueError);
  CHECK_THROWS_AS(pick.run({x, at}, {{nullptr, 1, float64}, z}), ValueError);
  CHECK(z == std::array{0.0, 0.0});
  CHECK_THROWS_AS(pick.run({x, std::array<std::int64_t, 1>{2}}, {y, z}), IndexError);
  pick.run({x, at}, {y, z});
  CHECK(y[0] == 2);

  const Variable gain(2.0);
  CHECK_THROWS_AS(CompiledFunction([&](const Tensor& u) { return u * gain; }, {zeros({2})}), ValueError);
}

TEST_CASE("the parts of a sparse matrix are checked", "[sparse]") {
  const auto made = [](const Tensor& indptr, const Tensor& indices) {
    return csr_matrix({2, 3}, indptr, indices, asarray({1.0, 2.0})).todense().to_vector<double>();
  };
  CHECK(made(asarray({0, 0, 2}), asarray({0, 2})) == Numbers{0, 0, 0, 1, 0, 2});
  CHECK_THROWS_AS(made(asarray({0, 2}), asarray({0, 2})), ValueError);
  CHECK_THROWS_AS(made(asarray({0, 3, 2}), asarray({0, 2})), ValueError);
  CHECK_THROWS_AS(made(asarray({0, 0, 2}), asarray({2, 2})), ValueError);
  CHECK_THROWS_AS(made(asarray({0, 1, 2}), asarray({0, 3})), ValueError);
}

}  // namespace
