// Runs alone, and on every rank under mpirun.
#include "jacana/jacana.hpp"
#include "tests/support/catch.hpp"

namespace jacana::distribute {
namespace {

Tensor waves(const Shape& shape) { return reshape(sin(arange(element_count(shape)) * 1.7), shape); }

bool near(const Tensor& got, const Tensor& wanted) {
  return got.shape() == wanted.shape() && all(abs(got - wanted) < 1e-10).item<bool>();
}

TEST_CASE("collectives and their gradients are those of one process", "[distribute]") {
  const Tensor parts = waves({size(), GENERATE(0, 5, 20'011)});
  const Tensor own = parts[rank()];
  CHECK(near(all_gather(own), parts));
  CHECK(near(broadcast(own, size() - 1), parts[-1]));
  CHECK(near(all_reduce(own, "max"), max(parts, {.axis = 0})));
  const Function slope = jit(grad([](const Tensor& x) { return sum(square(all_reduce(x))); }));
  CHECK(near(slope(own), 2 * size() * sum(parts, {.axis = 0})));
  if (size() > 1) CHECK_THROWS_AS(all_reduce(ones({rank()})), ValueError);
}

TEST_CASE("a mirrored Variable returns itself, and reads in the cast dtype", "[distribute]") {
  const MirroredVariable v(full({size()}, rank() + 1), {.dtype = float32, .autocast = true});
  const Autocast scope(float16);
  const Function update = [&](const Tensor& index) {
    const Variable& returned = v.assign_add(2 * rank()).scatter_mul(index, 2);
    CHECK(&returned == &v);
    return returned.value();
  };
  const Tensor read = (GENERATE(false, true) ? jit(update) : update)(asarray({rank()}));
  CHECK(read.dtype() == float16);
  CHECK(read.to_vector<int>() == std::vector<int>(size(), 2 * size()));
}

TEST_CASE("Jacobian descent over ranks steps as one process does on the whole batch", "[distribute]") {
  const Tensor data = waves({size(), 2, 7});
  const auto trained = [](const Variable& w, const Tensor& batch, bool shared) {
    const optim::SGD optimizer({w}, 0.1);
    for (int step = 0; step < 3; ++step) {
      optimizer.zero_grad();
      Tape tape;
      jd::backward(tape, {square(matmul(batch, w) - 1)});
      shared ? jac_to_grad({w}, jd::UPGrad(), JacToGradOptions{}) : jd::jac_to_grad({w}, jd::UPGrad());
      optimizer.step();
    }
    return w.value();
  };
  CHECK(near(trained(MirroredVariable(ones({7})), data[rank()], true),
             trained(Variable(ones({7})), reshape(data, {-1, 7}), false)));
}

TEST_CASE("a shared Jacobian is the whole one", "[distribute]") {
  const Tensor a = waves({GENERATE(1, 7), 2});
  const Tensor x = waves({2});
  const Mode mode = GENERATE(Mode::forward, Mode::reverse);
  const Function f = [&](const Tensor& at) { return exp(matmul(a, at)); };
  CHECK(near(distribute::jacobian(f, {.mode = mode})(x), expand_dims(f(x), {.axis = 1}) * a));
}

// It takes a minute and 8 GB a rank, so it runs only if asked for: mpirun -n 2 test_runtime_collectives
// "[huge]".
TEST_CASE("collectives take more elements than an int can count", "[.][huge]") {
  constexpr std::int64_t side = 46'341;
  const Tensor ramp = astype(remainder(arange(side), 61), int8);
  const Tensor pattern = expand_dims(ramp, {.axis = 1}) - ramp;
  const auto holds = [&](const Tensor& x, int factor) { return all(x == pattern * factor).item<bool>(); };
  CHECK(holds(broadcast(pattern * (rank() + 1), 1), 2));
  CHECK(holds(all_reduce(pattern), 2));
}

}  // namespace
}  // namespace jacana::distribute
