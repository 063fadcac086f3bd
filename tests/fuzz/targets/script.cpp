#include "tests/fuzz/targets/programs.hpp"
#include "tools/driver/language/evaluator.hpp"
#include "tools/driver/text/display.hpp"

namespace jacana::fuzz {
namespace {

/// As at the prompt, an error ends only one part of the input. Empty lines set the parts off.
bool runs_script(const std::string& input) {
  write_file("a.csv", "x,y\n1,2\n3,4\n");
  bool all_ran = true;
  const auto run_parts = [&] {
    driver::Names globals;
    const auto runs = [&](const std::string& part) {
      return succeeds<Error>(
          [&] { driver::Evaluator(parse_script(driver::make_source("input", part)), globals).run(); });
    };
    for (const std::string& part : split(input, "\n\n")) all_ran = runs(part) && all_ran;
    // This does the work that was deferred.
    for (const auto& named : globals) driver::summary(named.second);
  };
  return runs_cleanly(input, run_parts) && all_ran;
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): a long script is written in pieces.
Strings script_seeds() {
  return {
      "a = 1_0 + 2.5e-1 * -3 // 2 % 5 ** 2 ^ 1; b = ~1 if a < 2 else not 2j == a and 1 or None",
      "a, (b, c) = [1, (2, 'x\\n' + \"y\")]\nb += 1 << 2 | 3 & 4 >> 1\nprint(a, b, c, sep='-')  # note\n",
      "def f(x, y=2):\n  if x > y:\n    return x\n  elif x == y: pass\n  else:\n    return f(x + 1, "
      "y=y)\nf(*[0])",
      "a = 0\nfor i, k in enumerate({'k': 1, (1, 2): 3}):\n  while a < 3:\n    a += 1\n    if a: continue\n  "
      "break",
      "a = [(i, j) for i, j in zip(range(3), range(9, 0, -3)) if i]; a[0] = {'k': a[::-1]}; a[0].k == a",
      "a = reshape(arange(6.0), (2, 3)); a[0, 1:] = 7; b = a[..., None][a > 1].T @ ones(5); b.shape",
      "a = Variable([1.0, 2.0], autocast=True)\nwith Tape() as t:\n  with autocast(float16):\n    b = a * a\n"
      "t.jacobian(b, {'a': a})",
      "a = jit(vmap(grad(lambda x: x * sin(x))))\n:time b = a(ones(3))\n:graph a(b)\n:kernels a(b)\n:stats",
      "a, b = vjp(lambda d: [d.x * d.y, 1.0], {'x': 1.0, 'y': ones(2)}); b(a); scan(lambda c, x: (c + x, c), "
      "0.0, a[0])",
      "a = Variable(1.0); b = optim.Adam([a]); a.grad = 1.0; b.step(); c = {'a': a, 'b': b}\n"
      "save_checkpoint('a.safetensors', c); load_checkpoint('a.safetensors', c)",
      "a = load_csv('a.csv'); save('a.npz', a); plot(load('a.npz'), logy=True, title='t'); plot(a.x, a.y, "
      "file='a.svg')",
      "a = sparse_jacobian(lambda x: x[1:] * x[:-1])(ones(3)); spy(a); heatmap(a, file='a.svg'); a @ ones(3)",
      "`a b` = 2 \u00D7 \\\n 3; \u03b1 = lambda x=`a b`: lambda: x; help(sum); help('zeta'); str(\u03b1()())",
  };
}
// NOLINTEND(bugprone-suspicious-missing-comma)

void mutate_script(std::string& input, Mutator& mutator) {
  if (mutator.one_in(2)) return mutator.change_text(input);
  static const Strings names = {"a", "b", "c"};
  // Short scripts run quickly.
  if (!mutator.one_in(4)) input = "a = b = c = arange(3.0)";
  input += "\n\n" + mutator.pick(names) + " = ";
  input += random_call(mutator, names);
}

}  // namespace

constinit const Target script_target = {
    .name = "script",
    .accepts = runs_script,
    .seeds = script_seeds,
    .words = language_words,
    .mutate = mutate_script,
    .runs_programs = true,
};

}  // namespace jacana::fuzz
