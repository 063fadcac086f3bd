// Each request of a training step fails in turn. The tests keep this process cold by working in children.
#include "tests/faults/training.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "jacana/inspect.hpp"
#include "jit/base/counters.hpp"
#include "jit/base/environment.hpp"
#include "tests/faults/child.hpp"
#include "tests/faults/injection.hpp"
#include "tests/support/catch.hpp"

namespace jacana::testing {
namespace {

struct Scenario {
  std::string_view name;
  Method method;
  bool under_jit;
};

constexpr std::array<Scenario, 7> scenarios = {{
    {"gradient", Method::gradient, false},
    {"gradient under jit", Method::gradient, true},
    {"mixed precision", Method::mixed_precision, false},
    {"mixed precision under jit", Method::mixed_precision, true},
    {"Jacobian descent", Method::jacobian_descent, false},
    {"Jacobian descent under jit", Method::jacobian_descent, true},
    {"checkpoint", Method::checkpoint, false},
}};

constexpr std::array<std::string_view, 3> resource_names = {"heap", "pages", "files"};

/// Only the error that suits the fault is caught.
bool raises(Fault& fault, const std::function<void()>& call) {
  const auto suits = [&](bool of_files) {
    return fault.has_struck() && of_files == (fault.resource == Resource::files);
  };
  try {
    inject(fault, call);
    return false;
  } catch (const std::bad_alloc&) {
    if (!suits(false)) throw;
  } catch (const MemoryError&) {
    if (!suits(false)) throw;
  } catch (const ValueError&) {
    if (!suits(true)) throw;
  }
  return true;
}

std::string joined(const Training::State& state) {
  std::string text;
  for (const auto& [name, bytes] : state) text += name + bytes;
  return text;
}

/// It moves if one leaks.
int first_free_descriptor() {
  const int number = dup(STDERR_FILENO);
  close(number);
  return number;
}

/// The states after a step with the fault, in which the call that raises is made again, and after a step
/// without. The library may also do without what it was refused, and not raise.
std::string history(const Training& training, Fault& fault) {
  const int descriptor = first_free_descriptor();
  for (const auto& call : training.step()) {
    const Training::State before = fault.has_struck() ? Training::State() : training.state();
    if (!raises(fault, call)) continue;
    if (training.state() != before) throw std::logic_error("the call raised, but changed the state");
    call();
  }
  if (fault.number >= 0 && !fault.has_struck()) throw std::logic_error("the fault did not strike");
  const std::string first = joined(training.state());
  for (const auto& call : training.step()) call();
  if (first_free_descriptor() != descriptor) throw std::logic_error("a file was left open");
  return fmt::format("{} bytes are live\n{}{}", base::counters.live_bytes.load(), first,
                     joined(training.state()));
}

/// Runs some work from the same start each time.
using Fresh = std::function<std::string(const std::function<std::string()>&)>;

/// Fails requests spread evenly over the step, up to `most` for each resource. Returns the first complaints.
std::string sweep(std::string_view title, const Training& training, const Fresh& fresh, std::int64_t most) {
  const auto history_with = [&](Fault fault) { return fresh([&] { return history(training, fault); }); };
  const std::string undisturbed = history_with({});
  std::string complaints;
  for (const Resource resource : {Resource::heap, Resource::pages, Resource::files}) {
    const std::string_view name = resource_names[static_cast<int>(resource)];
    const std::int64_t requests = std::stoll(fresh([&] {
      Fault counter{resource};
      history(training, counter);
      return std::to_string(counter.requests);
    }));
    const std::int64_t trials = std::min(requests, most);
    if (trials == 0 && resource == Resource::heap) return "nothing was injected";
    for (std::int64_t i = 0; i < 2 * trials && complaints.size() < 1000; ++i) {
      const Fault fault{resource, i / 2 * requests / trials, i % 2 == 1};
      const std::string found = history_with(fault);
      if (found == undisturbed) continue;
      complaints += fmt::format("{} {}{}: {}\n", name, fault.number, fault.lasts ? " and on" : "",
                                found.substr(0, found.find('\n')));
    }
    if (trials > 0) fmt::print("{}, {}: {} of {} requests failed in turn\n", title, name, trials, requests);
  }
  std::fflush(stdout);
  return complaints;
}

template <class Sweep>
void check_each_scenario(Sweep sweep_of) {
  if (!can_inject()) {
    WARN("Skipped: a sanitizer has taken the allocator's place.");
    return;
  }
  for (const Scenario& scenario : scenarios) {
    const auto complaints = [&] {
      // The workers of oneTBB would make the numbers of the requests vary.
      config::set_threads(1);
      Training training(scenario.method, scenario.under_jit);
      return sweep_of(scenario.name, training);
    };
    SECTION(std::string(scenario.name)) { CHECK(in_child(complaints) == ""); }
  }
}

TEST_CASE("a step that has run before survives a fault at any request", "[warm]") {
  check_each_scenario([](std::string_view name, Training& training) {
    const auto after_reset = [&](const std::function<std::string()>& work) {
      training.reset();
      return work();
    };
    Fault none;
    history(training, none);
    return sweep(fmt::format("warm {}", name), training, after_reset, INT32_MAX);
  });
}

TEST_CASE("a step that has to compile survives a fault at any request", "[cold]") {
  check_each_scenario([](std::string_view name, Training& training) {
    const auto in_fresh_child = [&](const std::function<std::string()>& work) {
      // A child leaves the file as it wrote it.
      training.reset();
      return in_child(work);
    };
    return sweep(fmt::format("cold {}", name), training, in_fresh_child,
                 base::environment_number("JACANA_TEST_FAULTS", 50));
  });
}

}  // namespace
}  // namespace jacana::testing
