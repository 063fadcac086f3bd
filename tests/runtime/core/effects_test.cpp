#include "runtime/core/effects.hpp"

#include <cstring>

#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/views.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/tensors.hpp"

namespace jacana {
namespace {

/// The identity, which appends its letter to a log; its transpose appends the capital.
class Logged : public trace::Effect {
 public:
  Logged(std::string& log, char letter, TensorType type)
      : Effect({"logged"}), log_(&log), letter_(letter), type_(std::move(type)) {}

  static Tensor on(std::string& log, char letter, const Tensor& x) {
    return trace::emit(Logged(log, letter, type_of(x)), {x}, type_of(x));
  }

  void perform(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    *log_ += letter_;
    if (type_.bytes() > 0) std::memcpy(outputs[0], inputs[0], type_.bytes());
  }
  Tensors transpose(const trace::Equation& /*at*/, const trace::Mask& /*linear*/,
                    const Tensors& dy) const override {
    return {on(*log_, static_cast<char>(letter_ - 'a' + 'A'), ops::or_zeros(dy[0], type_))};
  }
  trace::Batch batch(const trace::Equation& /*at*/, const trace::Batch& x,
                     std::int64_t /*size*/) const override {
    return {{on(*log_, letter_, x[0].value)}};
  }

 private:
  std::string* log_;
  char letter_;
  TensorType type_;
};

TEST_CASE("effects run once each and in order, whatever becomes of their results", "[effects]") {
  std::string log;
  const auto note = [&](char letter, const Tensor& x) { return Logged::on(log, letter, x); };
  const Function f = [&](const Tensor& x) {
    const Tensor late = note('a', x);
    note('b', x);
    note('b', x);
    note('c', zeros({0}));
    const Tensor deep = sum(sin(cumulative_sum(note('d', x))));
    scan(
        [&](const Tensors& /*carry*/, const Tensors& /*slices*/) {
          note('e', ones({}));
          return ScanResult{};
        },
        {}, {}, {.length = 2});
    const auto branch = [&](char letter) {
      return [&note, letter](const Tensors& /*operands*/) {
        note(letter, ones({}));
        return Tensors{};
      };
    };
    cond(asarray(true), branch('f'), branch('x'), {});
    while_loop([&](const Tensor& i) { return note('g', i) < 1; },
               [&](const Tensor& i) { return note('h', i) + 1; }, {zeros({})});
    return late + deep;
  };
  const Tensor x = testing::random_tensor({40}, 1);
  const Function compiled = jit(f);
  for (const Function& form : {f, compiled, compiled, jit(compiled)}) {
    log.clear();
    const Tensor y = form(x);
    CHECK(log == "abbcdeefghg");
    CHECK(testing::difference(y, x + sum(sin(cumulative_sum(x))), 1e-12).empty());
    CHECK(log == "abbcdeefghg");
  }
  log.clear();
  vmap(f)(stack({x, x, x}));
  CHECK(log == "abbcdeefghg");
}

TEST_CASE("the derivative of an effect runs even if the target does not need it", "[effects]") {
  std::string log;
  const Function slope = grad([&](const Tensor& x) {
    Logged::on(log, 'a', x);
    return square(Logged::on(log, 'b', x));
  });
  for (const Function& form : {slope, jit(slope)}) {
    log.clear();
    const Tensor found = form(asarray(3.0));
    CHECK(log == "abBA");
    CHECK(found.item() == 6);
  }
}

}  // namespace
}  // namespace jacana
