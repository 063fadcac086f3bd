#include "runtime/jacobian/notes.hpp"

#include <fmt/core.h>

#include "jit/lazy/notes.hpp"
#include "runtime/primitives/batching.hpp"

namespace jacana::autodiff {
namespace {

using namespace trace;

/// The identity. As a primitive, the note survives `vmap`.
struct Annotation : Primitive {
  explicit Annotation(std::shared_ptr<const std::string> note)
      : Primitive({"alias", {Form::sum}}), note(std::move(note)) {}

  ir::Values lower(const ir::Values& x, const Types& /*results*/) const override {
    lazy::attach_note(x[0], note);
    return x;
  }
  Tensors jvp(const Equation& /*at*/, const Tensors& dx) const override { return dx; }
  Tensors transpose(const Equation& /*at*/, const Mask& /*linear*/, const Tensors& dy) const override {
    return dy;
  }
  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t /*size*/) const override {
    return {{emit(*this, {x[0].value}, type_of(x[0].value))}};
  }

  std::shared_ptr<const std::string> note;
};

}  // namespace

Tensors noted(Tensors results, std::string note) {
  const Annotation primitive(std::make_shared<const std::string>(std::move(note)));
  for (Tensor& result : results) {
    if (result.defined()) result = emit(primitive, {result}, type_of(result));
  }
  return results;
}

std::string bytes_text(double bytes) {
  return bytes < 1e6 ? fmt::format("{:.0f} KB", bytes / 1e3) : fmt::format("{:.1f} MB", bytes / 1e6);
}

}  // namespace jacana::autodiff
