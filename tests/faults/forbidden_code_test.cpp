// The system really forbids executable memory here, in a child.
#include <fmt/core.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cmath>
#include <numeric>

#include "jacana/jacana.hpp"
#include "tests/faults/child.hpp"
#include "tests/support/catch.hpp"

namespace jacana::testing {
namespace {

/// As systemd's MemoryDenyWriteExecute does on older kernels: mprotect answers EPERM.
bool forbid_by_seccomp() {
  std::array<sock_filter, 6> steps = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{steps.size(), steps.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

/// PR_SET_MDWE, from Linux 6.3 on: mprotect answers EACCES.
bool forbid_by_mdwe() { return prctl(65, 1, 0, 0, 0) == 0; }

void require(bool holds, std::string_view claim) {
  if (!holds) throw std::logic_error(fmt::format("it is not so that {}", claim));
}

/// `work` is given the function that forbids.
void check_under_each_policy(const std::function<void(bool (*forbid)())>& work) {
  for (const auto forbid : {forbid_by_seccomp, forbid_by_mdwe}) {
    if (in_child([&] { return forbid() ? "forbidden" : ""; }) != "forbidden" || config::isa() == "portable") {
      WARN("Skipped: this system lacks the policy, or runs no generated code.");
      continue;
    }
    CHECK(in_child([&] {
            work(forbid);
            return "done";
          }) == "done");
  }
}

/// Small whole numbers, so that any order of summing is exact.
Tensor whole_numbers(const Shape& shape, DType dtype) {
  std::vector<double> values(element_count(shape));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i * i % 11) - 5;
  Tensor x = reshape(asarray(values, {.dtype = dtype}), shape);
  eval(x);
  return x;
}

void require_interpreted_product(const Tensor& a, const Tensor& b) {
  reset_stats();
  const Tensor product = matmul(a, transpose(b));
  eval(product);
  require(stats().interpreted_launches > 0, "the product counts as interpreted");
  const std::vector<double> left = a.to_vector<double>();
  const std::vector<double> right = b.to_vector<double>();
  const std::int64_t depth = a.shape()[1];
  std::vector<double> wanted;
  for (auto row = left.begin(); row != left.end(); row += depth) {
    for (auto column = right.begin(); column != right.end(); column += depth)
      wanted.push_back(std::inner_product(row, row + depth, column, 0.0));
  }
  require(product.to_vector<double>() == wanted, "the product is right");
}

TEST_CASE("the interpreter takes over where code is forbidden, and stats says so", "[forbidden]") {
  check_under_each_policy([](bool (*forbid)()) {
    forbid();
    const Function slope = jit(grad([](const Tensor& x) { return sum(x * x * x); }));
    reset_stats();
    require(slope(asarray({1.0, 2.0, -3.0}))[0].to_vector<double>() == std::vector{3.0, 12.0, 27.0},
            "the slope is right");
    require(stats().kernel_launches > 0 && stats().interpreted_launches == stats().kernel_launches,
            "all launches count as interpreted");
    require_interpreted_product(whole_numbers({70, 90}, float32), whole_numbers({50, 90}, float32));
  });
}

TEST_CASE("a product that is the first to be refused goes on without its tiles", "[forbidden]") {
  const auto dtype = GENERATE(float32, float64);
  // Two rows take the route of dot products.
  const auto rows = GENERATE(2, 131);
  CAPTURE(dtype, rows);
  check_under_each_policy([&](bool (*forbid)()) {
    const Tensor a = whole_numbers({rows, 300}, dtype);
    const Tensor b = whole_numbers({203, 300}, dtype);
    forbid();
    require_interpreted_product(a, b);
  });
}

TEST_CASE("code made before it was forbidden still runs, and the rest is interpreted", "[forbidden]") {
  check_under_each_policy([](bool (*forbid)()) {
    // The derivative of e^sqrt(x) in the direction t.
    const Function slope = jit([](const Tensor& x, const Tensor& t) {
      return jvp([](const Tensor& u) { return exp(sqrt(u)); }, {x}, {t}).tangents;
    });
    const auto slope_at = [&](double x, double t) {
      return slope(asarray(std::vector(100, x)), asarray(std::vector(100, t)))[0].to_vector<double>()[99];
    };
    slope_at(1, 1);
    forbid();
    require((asarray({1.0, 2.0}) * 3).to_vector<double>() == std::vector{3.0, 6.0}, "a new kernel is right");
    reset_stats();
    require(std::abs(slope_at(1, 2) - std::exp(1.0)) < 1e-15 && stats().interpreted_launches == 0,
            "the old code runs");
    // The kernel has put off compiling the form in which 0 times infinity is 0.
    require(slope_at(0, 0) == 0 && stats().interpreted_launches == 1, "its exact form is interpreted");
  });
}

}  // namespace
}  // namespace jacana::testing
