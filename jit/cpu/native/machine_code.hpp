#pragma once

#include <memory>

#include "jit/backend/executable.hpp"
#include "jit/cpu/native/code_buffer.hpp"
#include "jit/cpu/native/code_pages.hpp"
#include "jit/cpu/native/program.hpp"

namespace jacana::native {

inline constexpr int frame_alignment = 64;
inline constexpr int page_bytes = 4096;
/// A larger frame lies on the heap, so that a kernel of any size runs on a thread with a small stack.
inline constexpr int largest_stack_frame = 4 * page_bytes;

/// What a `call` step calls. Without a callee, it polls. False if that threw.
bool call_host(const backend::Executable* callee, void* const* slots) noexcept;

struct Assembly {
  std::unique_ptr<CodeBuffer> buffer;
  std::size_t entry = 0;
  /// What the caller has to pass for the frame, with room to align it.
  int heap_bytes = 0;
};

/// A program that is ready to run, with its constants.
class MachineCode {
 public:
  MachineCode(const Program& program, const Assembly& assembly);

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

}  // namespace jacana::native
