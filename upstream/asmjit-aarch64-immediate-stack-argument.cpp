// asmjit's Compiler for AArch64 fails an assertion on an immediate that is passed on the stack.
// Aborts while the bug is there, if asmjit was built with assertions, as Debian builds it.
//
//   g++ -DASMJIT_STATIC asmjit-aarch64-immediate-stack-argument.cpp -lasmjit && ./a.out

#include <asmjit/arm/a64compiler.h>
#include <asmjit/core.h>

#include <cstdint>

using namespace asmjit;

int main() {
  CodeHolder code;
  code.init(Environment(Arch::kAArch64));
  a64::Compiler cc(&code);

  a64::Gp callee = cc.newUInt64("callee");
  cc.addFunc(FuncSignatureT<void, void*>(CallConvId::kCDecl))->setArg(0, callee);
  FuncSignatureBuilder signature(CallConvId::kCDecl);
  for (int i = 0; i < 9; i++) signature.addArgT<int64_t>();
  InvokeNode* call;
  cc.invoke(&call, callee, signature);
  for (int i = 0; i < 9; i++) call->setArg(i, Imm(i));
  cc.endFunc();
  return cc.finalize() == kErrorOk ? 0 : 2;
}
