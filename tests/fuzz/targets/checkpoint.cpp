#include "jacana/creation.hpp"
#include "jacana/jd.hpp"
#include "jacana/optim.hpp"
#include "runtime/io/safetensors.hpp"
#include "tests/fuzz/confinement.hpp"
#include "tests/fuzz/targets/tensor_files.hpp"

namespace jacana::fuzz {
namespace {

constexpr const char* checkpoint_path = "run.safetensors";

/// Has state of every kind: of fixed and of free shapes, and some that is empty at first.
struct Training {
  Variable weights{asarray({1.0F, 2.0F})};
  optim::Adam optimizer{{weights}};
  optim::LossScale scale;
  jd::GradVac vaccine{{.seed = 1}};
  jd::NashMTL nash{2, {.update_weights_every = 2}};
  jd::ExcessMTL excess;
  jd::scalarize::DWA average;
  Checkpoint parts = {{"w", weights}, {"adam", optimizer}, {"scale", scale}, {"vac", vaccine},
                      {"nash", nash}, {"excess", excess},  {"dwa", average}};

  /// Only the state that is for another number of losses may be refused, and a rate that is not valid.
  void step() const {
    const Tensor jacobian = eye(2);
    succeeds([&] { eval(vaccine(jacobian), nash(jacobian), excess(jacobian), average(ones({2}))); });
    average.step();
    weights.set_grad(weights.value());
    scale.unscale({weights});
    const double rate = optimizer.lr().item();
    require(succeeds([&] { eval(scale.step(optimizer)); }) == (rate >= 0 && std::isfinite(rate)),
            "a step is refused exactly if its rate is not valid");
  }

  std::string state() const {
    save_checkpoint("state.safetensors", parts);
    return read_file("state.safetensors");
  }
};

Strings checkpoint_seeds() {
  const Training training;
  Strings seeds = {training.state()};
  for (int steps = 0; steps < 2; ++steps) {
    training.step();
    seeds.push_back(training.state());
  }
  return seeds;
}

bool resumes(const std::string& input) {
  static const Training training;
  static const std::string start = checkpoint_seeds()[1];
  write_file(checkpoint_path, start);
  load_checkpoint(checkpoint_path, training.parts);

  write_file(checkpoint_path, input);
  if (!succeeds([&] { load_checkpoint(checkpoint_path, training.parts); })) {
    require(training.state() == start, "a load that fails changes nothing");
    return false;
  }
  NamedTensors stored = load(checkpoint_path);
  training.state();
  const NamedTensors restored = load("state.safetensors");
  std::erase_if(stored, [&](const auto& named) { return !restored.contains(named.first); });
  require(same_bits(stored, restored), "all state is the file's");
  training.step();
  return true;
}

Tensor changed(const Tensor& tensor, Mutator& mutator) {
  std::string elements(static_cast<const char*>(tensor.data()), tensor.size() * itemsize(tensor.dtype()));
  const DType dtype = mutator.one_in(8) ? mutator.pick(all_dtypes) : tensor.dtype();
  Shape shape = tensor.shape();
  if (mutator.one_in(8)) shape.resize(mutator.below(4), 2);
  if (!shape.empty() && mutator.one_in(2)) mutator.pick(shape) = static_cast<std::int64_t>(mutator.below(4));
  constexpr std::array edges = {0.0, -1.0, 0.5, 1e300, -1e300, HUGE_VAL, double{NAN}};
  if (mutator.one_in(2)) elements.replace(0, 8, reinterpret_cast<const char*>(&mutator.pick(edges)), 8);
  if (mutator.one_in(2)) mutator.change_bytes(elements);
  constexpr std::int64_t most_elements = 64;
  if (element_count(shape) > most_elements) shape.clear();
  elements.resize(element_count(shape) * itemsize(dtype));
  return copy_from(elements.data(), shape, dtype);
}

/// Mostly by whole tensors, so that the file stays sound and its content is what gets checked.
void mutate_checkpoint(std::string& input, Mutator& mutator) {
  const Confinement confinement;
  write_file(checkpoint_path, input);
  io::Archive archive;
  const bool sound = !mutator.one_in(4) && succeeds([&] { archive = io::read_safetensors(checkpoint_path); });
  if (!sound || archive.tensors.empty()) return safetensors_target.mutate(input, mutator);
  const auto position = static_cast<std::ptrdiff_t>(mutator.below(archive.tensors.size()));
  auto entry = archive.tensors.extract(std::next(archive.tensors.begin(), position));
  if (mutator.one_in(8)) archive.tensors.emplace(entry.key() + ".0", entry.mapped());
  // An empty tensor may have extents that do not bear a change.
  if (entry.mapped().size() > 0) entry.mapped() = changed(entry.mapped(), mutator);
  if (!mutator.one_in(8)) archive.tensors.insert(std::move(entry));
  io::write_safetensors(checkpoint_path, archive);
  input = read_file(checkpoint_path);
}

}  // namespace

constinit const Target checkpoint_target = {
    .name = "checkpoint",
    .accepts = resumes,
    .seeds = checkpoint_seeds,
    .words = [] { return safetensors_target.words(); },
    .mutate = mutate_checkpoint,
};

}  // namespace jacana::fuzz
