#include "jit/cpu/native/regions.hpp"

namespace jacana::native {

void Regions::open(const Step& step) {
  const Labels labels = open_.emplace_back(Labels{out_.newLabel(), out_.newLabel()});
  if (step.traits == in_line) {
    jump_(step.id, labels.end);
  } else if (step.kind == Kind::loop_begin) {
    if (step.id != 0) jump_(step.id, labels.end);
    if ((step.traits & brief_loop) == 0) out_.align(asmjit::AlignMode::kCode, 32);
  } else {
    jump_(step.id, labels.start);
    if (rare_depth_++ > 0) {
      jump_(0, labels.end);
    } else {
      if (rare_ == nullptr) CodeBuffer::check(buffer_.code.newSection(&rare_, ".rare", SIZE_MAX, {}, 32));
      out_.section(rare_);
    }
  }
  out_.bind(labels.start);
}

void Regions::close(const Step& step) {
  const Labels labels = open_.back();
  open_.pop_back();
  if (step.kind == Kind::loop_end) {
    jump_(step.id, labels.start);
  } else if (step.traits != in_line && --rare_depth_ == 0) {
    jump_(0, labels.end);
    out_.section(buffer_.code.textSection());
  }
  out_.bind(labels.end);
}

}  // namespace jacana::native
