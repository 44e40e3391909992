#include "compile.h"

#include <asmjit/core.h>

#include <chrono>
#include <memory>

#include "lowering.h"

using namespace asmjit;

namespace {

// asmjit's passes are `noexcept`, so a handler cannot throw.
class FirstError : public ErrorHandler {
 public:
  // Findings are grouped by the first line, so that leaves out the instruction's operands.
  void handleError(Error /*error*/, const char* message, BaseEmitter* /*origin*/) override {
    if (!text.empty()) return;
    text = message;
    const size_t colon = text.find(": ");
    if (colon == std::string::npos) return;
    text = text.substr(0, text.find(' ', colon + 2)) + '\n' + text;
  }

  // For the steps that only return their error.
  void check(Error error) {
    if (error != kErrorOk) handleError(error, DebugUtils::errorAsString(error), nullptr);
  }

  std::string text;
};

bool hasTooLongACall(const Function& function) {
  for (const Block& block : function.blocks) {
    for (const Op& op : block.ops) {
      if (op.opcode == Opcode::Call && op.args.size() > 1 + Globals::kMaxFuncArgs) return true;
    }
  }
  return false;
}

bool isSlotOutOfReach(const std::string& error) {
  return error.rfind("InvalidDisplacement", 0) == 0 && error.find("[sp, ") != std::string::npos;
}

std::vector<uint8_t> link(CodeHolder& code, uint64_t address, FirstError& errors) {
  errors.check(code.flatten());
  errors.check(code.resolveUnresolvedLinks());
  errors.check(code.relocateToBase(address));
  std::vector<uint8_t> bytes(code.codeSize());
  errors.check(code.copyFlattenedData(bytes.data(), bytes.size()));
  return bytes;
}

}  // namespace

Compiled compile(Function& function, const Options& options) {
  Compiled compiled;
  if (hasTooLongACall(function)) {
    compiled.limit = "a call has over " + std::to_string(Globals::kMaxFuncArgs) + " arguments";
    return compiled;
  }
  const auto start = std::chrono::steady_clock::now();
  const bool isX86 = options.target == Isa::X86_64;

  FirstError errors;
  StringLogger logger;
  CodeHolder code;
  errors.check(code.init(Environment(isX86 ? Arch::kX64 : Arch::kAArch64, SubArch::kUnknown,
                                     Vendor::kUnknown, Platform::kLinux, PlatformABI::kGNU)));
  code.setErrorHandler(&errors);

  const std::unique_ptr<Lowering> lowering =
      isX86 ? lowerForX86(code, function, options) : lowerForA64(code, function, options);
  BaseCompiler& cc = lowering->compiler();
  cc.addDiagnosticOptions(DiagnosticOptions::kValidateAssembler);
  if (options.optimizesForSize) cc.addEncodingOptions(EncodingOptions::kOptimizeForSize);
  if (options.alignsLoops) cc.addEncodingOptions(EncodingOptions::kOptimizedAlign);
  lowering->run();

  if (options.wantsListing) {
    String input;
    errors.check(Formatter::formatNodeList(input, FormatOptions(), &cc));
    compiled.listing = "; Before register allocation\n" + std::string(input.data());
    code.setLogger(&logger);
    cc.addDiagnosticOptions(DiagnosticOptions::kRAAnnotate);
  }
  if (errors.text.empty()) errors.check(cc.finalize());
  if (errors.text.empty()) compiled.code = link(code, function.address, errors);
  if (options.wantsListing) {
    compiled.listing += "\n; After register allocation\n" + std::string(logger.data());
  }

  compiled.error = errors.text;
  // There is no way around `asmjit-aarch64-spill-slot-out-of-reach`.
  if (options.avoidsKnownBugs && isSlotOutOfReach(compiled.error)) {
    compiled.limit = "a spill slot is out of reach";
  }
  const auto spent = std::chrono::steady_clock::now() - start;
  compiled.micros = std::chrono::duration_cast<std::chrono::microseconds>(spent).count();
  return compiled;
}

std::string asmjitVersion() {
  constexpr unsigned kVersion = ASMJIT_LIBRARY_VERSION;
  return std::to_string(kVersion >> 16) + '.' + std::to_string((kVersion >> 8) & 0xff) + '.' +
         std::to_string(kVersion & 0xff) + " (" PACKAGE_VERSION ")";
}
