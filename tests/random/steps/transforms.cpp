#include "tests/random/steps/steps.hpp"

namespace jacana::testing {
namespace {

/// The elements of `y`, cut or repeated to stand in for `like`.
Tensor fitted(const Tensor& y, const Tensor& like) {
  Tensor flat = astype(is_complex(like.dtype()) ? y : real(y), like.dtype());
  if (y.shape() == like.shape()) return flat;
  if (y.size() == 0) return like;
  const Tensor repeated = tile(reshape(flat, {-1}), {1 + (like.size() / y.size())});
  return reshape(index(repeated, {Slice{0, like.size()}}), like.shape());
}

/// So that a smooth state stays small, however often it goes round.
Tensor next_state(Draw& draw, const Tensor& y, const Tensor& state) {
  return fitted(draw.smooth() ? 0.5 * tanh(y) : y, state);
}

/// A loop that fuses into one kernel, unless it mixes its elements.
Tensor simple_loop(Draw& draw, const Tensor& x) {
  need_axes(x, 1);
  const Tensor weight = draw.data({}, x.dtype());
  const bool mixes = draw.coin();
  const auto step = [&](const Tensors& carry, const Tensors& xs) {
    const Tensor next = astype(tanh(((mixes ? flip(carry[0]) : carry[0]) * weight) + xs[0]), x.dtype());
    return ScanResult{{next, carry[0]}, {next * carry[0]}};
  };
  const ScanResult result = scan(step, {x[0], x[-1]}, {x}, {.reverse = draw.coin()});
  return draw.coin() ? result.ys[0] : result.carry[draw.number(0, 1)];
}

Tensor loop(Draw& draw, const Tensor& x) {
  need_axes(x, 1);
  if (x.shape()[0] > 33) throw ValueError("too many steps");
  const Function body = draw.body({x[0], x[0], x[0]});
  const Tensor closed_over = x[-1];
  const auto step = [&](const Tensors& carry, const Tensors& xs) {
    const Tensor y = body(closed_over, xs[0], carry[0]);
    return ScanResult{{next_state(draw, y, carry[0])}, {y}};
  };
  const ScanResult result = scan(step, {x[0]}, {x}, {.reverse = draw.coin()});
  return draw.coin() ? result.ys[0] : result.carry[0];
}

/// It may depend on the values, and so differ between the members of a batch. No operation tends to give the
/// threshold, where a finite difference would cross a jump.
Tensor some_predicate(Draw& draw, const Tensor& x) {
  if (x.size() == 0 || !draw.coin()) return draw.data({}, bool_);
  return astype(real(reshape(x, {-1})[0]), float64) > 0.2617;
}

Tensor branch(Draw& draw, const Tensor& x) {
  const Function first = draw.body({x, x});
  const Function second = draw.body({x});
  return cond(
      some_predicate(draw, x), [&](const Tensor& u) { return fitted(first(x, u), u); },
      [&](const Tensor& u) { return fitted(second(u), u); }, {flip(x)});
}

Tensor repeat_while(Draw& draw, const Tensor& x) {
  const Tensor limit = draw.positions({}, 3) + 1;
  const Tensor start = astype(some_predicate(draw, x), int64);
  const Function body = draw.body({x, x});
  const auto step = [&](const Tensors& state) {
    return Tensors{state[0] + 1, next_state(draw, body(x, state[1]), x)};
  };
  return while_loop([&](const Tensors& state) { return state[0] <= limit; }, step, {start, x})[1];
}

Tensor mapped(Draw& draw, const Tensor& x) {
  const int axis = draw.axis(x);
  const Tensor first = moveaxis(x, axis, 0)[0];
  const Function body = draw.body({first, first});
  return vmap(body, {{std::nullopt, axis}, {draw.one_of({0, -1})}})(first, x);
}

Tensor wrapped(Draw& draw, const Tensor& x) {
  const Tensor other = draw.partner(x);
  const Function body = draw.body({x, other});
  const Function f = [&](const Tensor& u) { return body(u, other); };
  return draw.coin() ? jit(f)(x) : checkpoint(f)(x);
}

Tensor with_jvp_rule(Draw& /*draw*/, const Tensor& x) {
  const auto rule = [](const Tensors& primals, const Tensors& tangents) {
    return JvpResult{sin(flip(primals[0])), flip(cos(primals[0]) * tangents[0])};
  };
  return custom_jvp([](const Tensor& u) { return sin(flip(u)); }, rule)(x);
}

Tensor with_vjp_rule(Draw& draw, const Tensor& x) {
  const auto forward = [](const Tensors& u) { return ForwardResult{{sin(u[0])}, u}; };
  const auto backward = [](const Tensors& u, const Tensors& dy) { return Tensors{cos(u[0]) * dy[0]}; };
  return custom_vjp(forward, backward, {.batchable = !draw.coin()})(x);
}

/// Only in a smooth program, since a derivative has sums in no fixed order.
Tensor derivative(Draw& draw, const Tensor& x) {
  if (!draw.smooth() || x.size() > 20) throw ValueError("no small smooth operand");
  const Function body = draw.body({x});
  const Function f = [&](const Tensor& u) { return tanh(body(tanh(u))); };
  switch (draw.number(0, 3)) {
    case 0: return grad([&](const Tensor& u) { return mean(f(u)); })(x);
    case 1: return jvp(f, {x}, {cos(x)}).tangents;
    case 2: return vjp(f, {x}).pullback(f(x));
    default: return jacobian(f, {.mode = draw.one_of({Mode::forward, Mode::reverse})})(x);
  }
}

}  // namespace

std::vector<RandomStep> transform_steps() {
  return {
      {"simple scan", simple_loop, 0, 1},
      {"scan", loop, nesting},
      {"cond", branch, nesting},
      {"while_loop", repeat_while, nesting, 1},
      {"vmap", mapped, nesting},
      {"checkpoint", wrapped, nesting},
      {"custom_jvp", with_jvp_rule, 0, 1},
      {"custom_vjp", with_vjp_rule, reverse_only, 1},
      {"derivative", derivative, nesting, 1},
  };
}

}  // namespace jacana::testing
