#pragma once

#include <asmjit/x86.h>

#include <new>
#include <stdexcept>
#include <string>

namespace jacana::x86 {

/// An assembler whose errors are exceptions, and the code that it has written.
class CodeBuffer final : private asmjit::ErrorHandler {
 public:
  /// With a logger, every instruction is also validated.
  explicit CodeBuffer(asmjit::Logger* logger = nullptr) {
    check(code.init(asmjit::Environment(asmjit::Arch::kX64)));
    code.setErrorHandler(this);
    code.setLogger(logger);
    check(code.attach(&assembler));
    if (logger != nullptr) assembler.addDiagnosticOptions(asmjit::DiagnosticOptions::kValidateAssembler);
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
  asmjit::x86::Assembler assembler;

 private:
  [[noreturn]] static void fail(asmjit::Error error, const char* message) {
    if (error == asmjit::kErrorOutOfMemory) throw std::bad_alloc();
    throw std::logic_error(std::string("x86: ") + message);
  }

  void handleError(asmjit::Error error, const char* message, asmjit::BaseEmitter* /*origin*/) override {
    fail(error, message);
  }
};

}  // namespace jacana::x86
