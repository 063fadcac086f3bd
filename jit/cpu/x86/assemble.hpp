#pragma once

#include <memory>
#include <string>

#include "jit/cpu/code/code_pages.hpp"
#include "jit/cpu/x86/program.hpp"

namespace jacana::x86 {

/// A program that is ready to run, with its constants.
class MachineCode {
 public:
  explicit MachineCode(const Program& program);

  /// False if a `give_up` step stopped it. Throws what a call threw.
  bool run(const std::int64_t* arguments, std::int64_t begin, std::int64_t end) const {
    if (heap_bytes_ == 0 && !calls_host_) return entry_(arguments, begin, end, pool_, nullptr);
    return run_with_host(arguments, begin, end);
  }

  /// Memory for one run's spilled values. Null if they are few enough to go on the stack.
  std::shared_ptr<void> heap_frame() const;

 private:
  bool run_with_host(const std::int64_t* arguments, std::int64_t begin, std::int64_t end) const;

  using Entry = bool (*)(const std::int64_t*, std::int64_t, std::int64_t, const std::byte*, void*);

  std::unique_ptr<CodePages> pages_;
  Entry entry_ = nullptr;
  const std::byte* pool_ = nullptr;
  int heap_bytes_ = 0;
  bool calls_host_ = false;
};

std::string assembly_text(const Program& program);

}  // namespace jacana::x86
