// asmjit's Compiler turns `movq gp, xmm` into `movq gp, [slot]`, which does not exist, and the
// assembler encodes a load into an MMX register.
// Exits with 1 while the bug is there.
//
//   g++ -DASMJIT_STATIC asmjit-x86_64-movq-from-a-spill-slot.cpp -lasmjit && ./a.out

#include <asmjit/x86.h>

#include <cstdint>
#include <cstdio>

using namespace asmjit;

// It clears rax, which the caller may have used for the argument.
static long zero() {
  return 0;
}

int main() {
  JitRuntime runtime;
  FileLogger logger(stdout);
  CodeHolder code;
  code.init(runtime.environment());
  logger.addFlags(FormatFlags::kMachineCode);
  code.setLogger(&logger);
  x86::Compiler cc(&code);

  x86::Xmm number = cc.newXmmSd("number");
  x86::Gp bits = cc.newUInt64("bits");
  cc.addFunc(FuncSignatureT<uint64_t, double>())->setArg(0, number);
  InvokeNode* call;
  cc.invoke(&call, imm(zero), FuncSignatureT<void>());
  cc.movq(bits, number);
  cc.ret(bits);
  cc.endFunc();

  uint64_t (*bitsOf)(double);
  if (cc.finalize() != kErrorOk || runtime.add(&bitsOf, &code) != kErrorOk) return 2;
  uint64_t result = bitsOf(1.0);
  printf("the bits of 1.0 are %lx, and should be 3ff0000000000000\n", result);
  return result != 0x3ff0000000000000;
}
