// asmjit has `ldadd` write its first operand and read its second, so the Compiler lets the addend
// die before the instruction. It is the other way round.
// Exits with 1 while the bug is there.
//
//   g++ -DASMJIT_STATIC asmjit-aarch64-ldadd-loses-its-operand.cpp -lasmjit && ./a.out

#include <asmjit/arm/a64compiler.h>
#include <asmjit/core.h>

#include <cstdint>
#include <cstdio>
#include <cstring>

using namespace asmjit;

int main() {
  StringLogger logger;
  CodeHolder code;
  code.init(Environment(Arch::kAArch64));
  code.setLogger(&logger);
  a64::Compiler cc(&code);

  a64::Gp cell = cc.newUInt64("cell");
  a64::Gp addend = cc.newUInt64("addend");
  a64::Gp old = cc.newUInt64("old");
  FuncNode* function = cc.addFunc(FuncSignatureT<void, void*, uint64_t>(CallConvId::kCDecl));
  function->setArg(0, cell);
  function->setArg(1, addend);
  cc.ldaddal(addend, old, a64::ptr(cell));
  cc.endFunc();
  if (cc.finalize() != kErrorOk) return 2;

  // The addend comes in x1. It must be used there, or moved from there.
  fputs(logger.data(), stdout);
  return !strstr(logger.data(), "ldaddal x1,") && !strstr(logger.data(), ", x1\n");
}
