#pragma once

#include <asmjit/x86.h>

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
    if (error != asmjit::kErrorOk) fail(asmjit::DebugUtils::errorAsString(error));
  }

  /// Lays out the sections and returns their size.
  std::size_t finish() {
    check(code.flatten());
    check(code.resolveUnresolvedLinks());
    return code.codeSize();
  }

  asmjit::CodeHolder code;
  asmjit::x86::Assembler assembler;

 private:
  [[noreturn]] static void fail(const char* message) {
    throw std::logic_error(std::string("x86: ") + message);
  }

  void handleError(asmjit::Error /*error*/, const char* message, asmjit::BaseEmitter* /*origin*/) override {
    fail(message);
  }
};

}  // namespace jacana::x86
