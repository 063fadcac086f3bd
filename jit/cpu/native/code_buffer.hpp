#pragma once

#include <asmjit/core.h>

#include <new>
#include <stdexcept>
#include <string>

namespace jacana::native {

/// The code that an assembler writes, whose errors are exceptions.
class CodeBuffer final : private asmjit::ErrorHandler {
 public:
  explicit CodeBuffer(asmjit::Arch architecture, asmjit::Logger* logger = nullptr) {
    check(code.init(asmjit::Environment(architecture)));
    code.setErrorHandler(this);
    code.setLogger(logger);
  }

  static void check(asmjit::Error error) {
    if (error != asmjit::kErrorOk) fail(error, asmjit::DebugUtils::errorAsString(error));
  }

  /// Lays out the sections and returns their size.
  std::size_t finish() {
    check(code.flatten());
    check(code.resolveUnresolvedLinks());
    // A jump to a label that was never bound is no error to asmjit.
    if (code.hasUnresolvedLinks()) check(asmjit::kErrorInvalidLabel);
    // The code is copied without `relocateToBase`, so nothing in it may depend on its address.
    if (code.hasRelocEntries()) check(asmjit::kErrorInvalidRelocEntry);
    return code.codeSize();
  }

  asmjit::CodeHolder code;

 private:
  [[noreturn]] static void fail(asmjit::Error error, const char* message) {
    if (error == asmjit::kErrorOutOfMemory) throw std::bad_alloc();
    throw std::logic_error(std::string("code generation: ") + message);
  }

  void handleError(asmjit::Error error, const char* message, asmjit::BaseEmitter* /*origin*/) override {
    fail(error, message);
  }
};

}  // namespace jacana::native
