#include "runtime/ops/fft/transform.hpp"

#include <fmt/core.h>
#include <algorithm>

#include <cmath>

#include "jacana/elementwise.hpp"
#include "jit/base/ieee_mode.hpp"
#include "jit/base/mutex.hpp"
#include "jit/base/parallel.hpp"
#include "kernels/routines/fft/fourier.hpp"
#include "runtime/core/primitive.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/memberwise_routine.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::ops {
namespace {

using namespace trace;
using kernels::Fourier;
using Complex = Fourier::Complex;

/// Tables take longer to make than to use, so the last few are kept between calls. Each serves one thread.
class PlanPool {
 public:
  std::unique_ptr<Fourier> take(std::int64_t length) {
    std::unique_lock lock(mutex_);
    const auto found = std::ranges::find(idle_, length, &Idle::length);
    if (found == idle_.end()) {
      lock.unlock();
      return std::make_unique<Fourier>(length);
    }
    std::unique_ptr<Fourier> plan = std::move(found->plan);
    idle_.erase(found);
    total_length_ -= length;
    return plan;
  }

  void put_back(std::int64_t length, std::unique_ptr<Fourier> plan) {
    if (length > most_total_length) return;
    const std::scoped_lock lock(mutex_);
    idle_.push_back({length, std::move(plan)});
    total_length_ += length;
    while (total_length_ > most_total_length || idle_.size() > most_plans) {
      total_length_ -= idle_.front().length;
      idle_.erase(idle_.begin());
    }
  }

 private:
  static constexpr std::int64_t most_total_length = std::int64_t{1} << 20;
  static constexpr std::size_t most_plans = 256;

  struct Idle {
    std::int64_t length;
    std::unique_ptr<Fourier> plan;
  };

  base::Mutex mutex_;
  std::vector<Idle> idle_;  ///< Oldest first.
  std::int64_t total_length_ = 0;
};

class LineRoutine : public MemberwiseRoutine {
 public:
  LineRoutine(const Transform& transform, std::int64_t lines) : transform_(transform), lines_(lines) {}

  std::string name() const override {
    constexpr std::array names = {"fft", "ifft", "rfft", "irfft"};
    return fmt::format("{} / {}", names[static_cast<int>(transform_.direction)], transform_.divisor);
  }

  std::int64_t members() const override { return lines_; }

  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    if (lines_ == 0) return;
    const auto run_lines = [&](std::int64_t begin, std::int64_t end) {
      // Never destroyed: a thread may still be at work when the process exits.
      static auto& pool = *new PlanPool;
      std::unique_ptr<Fourier> plan = pool.take(transform_.length);
      for (std::int64_t line = begin; line < end; ++line) run_line(*plan, inputs[0], outputs[0], line);
      pool.put_back(transform_.length, std::move(plan));
    };
    const auto length = static_cast<double>(transform_.length);
    try {
      if (base::worth_threads(4 * static_cast<double>(lines_) * length * std::log2(2 * length))) {
        return base::parallel_for(lines_, 1, run_lines);
      }
      const base::IeeeMode mode;
      run_lines(0, lines_);
    } catch (const std::bad_alloc&) {
      throw MemoryError(fmt::format("fft: there is no room for the tables of length {}. Use a shorter one.",
                                    transform_.length));
    }
  }

 private:
  void run_line(Fourier& plan, const void* input, void* output, std::int64_t line) const {
    const auto parts = [](std::int64_t extent, DType dtype) {
      return is_complex(dtype) ? 2 * extent : extent;
    };
    const std::int64_t written = parts(transform_.output_extent(), transform_.output_dtype());
    const double* x = static_cast<const double*>(input) +
                      (line * parts(transform_.input_extent(), transform_.input_dtype()));
    double* y = static_cast<double*>(output) + (line * written);
    const auto* complex_x = reinterpret_cast<const Complex*>(x);
    auto* complex_y = reinterpret_cast<Complex*>(y);
    switch (transform_.direction) {
      case Direction::forward: plan.forward(complex_x, complex_y); break;
      case Direction::backward: plan.backward(complex_x, complex_y); break;
      case Direction::from_real: plan.forward(x, complex_y); break;
      case Direction::to_real: plan.backward(complex_x, y); break;
    }
    if (transform_.divisor == 1) return;
    for (std::int64_t i = 0; i < written; ++i) y[i] /= transform_.divisor;
  }

  Transform transform_;
  std::int64_t lines_;
};

/// Half a spectrum, with the frequencies that also stand for their mirror images multiplied by `factor`.
Tensor with_pairs_scaled(const Tensor& half, std::int64_t length, double factor) {
  const Tensor k = iota(half.shape().back());
  return where((k == 0) | (k * 2 == length), half, derivative_product(half, literal_like(factor, half)));
}

struct FourierTransform : Primitive {
  explicit FourierTransform(const Transform& transform)
      : Primitive({"fft", {.mixed_axes = 1}}), transform(transform) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    const auto routine =
        std::make_shared<const LineRoutine>(transform, results[0].size() / transform.output_extent());
    return ir::results_of({ir::Call{routine}, results}, x);
  }

  Tensors transpose(const Equation& /*at*/, const Mask& /*linear*/, const Tensors& dy) const override {
    const auto go = [&](Direction direction, const Tensor& x) {
      return transformed(x, {direction, transform.length, transform.divisor});
    };
    switch (transform.direction) {
      case Direction::forward: return {go(Direction::backward, dy[0])};
      case Direction::backward: return {go(Direction::forward, dy[0])};
      case Direction::from_real:
        return {go(Direction::to_real, with_pairs_scaled(dy[0], transform.length, 0.5))};
      default: return {with_pairs_scaled(go(Direction::from_real, dy[0]), transform.length, 2)};
    }
  }

  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t /*size*/) const override {
    return {{transformed(x[0].value, transform)}};
  }

  Transform transform;
};

}  // namespace

Tensor transformed(const Tensor& x, const Transform& transform) {
  TensorType type{transform.output_dtype(), x.shape()};
  type.shape.back() = transform.output_extent();
  return emit(FourierTransform(transform), {x}, std::move(type));
}

}  // namespace jacana::ops
