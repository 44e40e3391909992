// asmjit gives a `float` argument 4 bytes of the stack. The System V ABI gives it 8.
// Exits with 1 while the bug is there.
//
//   g++ -DASMJIT_STATIC asmjit-packs-floats-on-the-stack.cpp -lasmjit && ./a.out

#include <asmjit/x86.h>

#include <cstdio>

using namespace asmjit;

static float tenth(float, float, float, float, float, float, float, float, float, float last) {
  return last;
}

int main() {
  JitRuntime runtime;
  FileLogger logger(stdout);
  CodeHolder code;
  code.init(runtime.environment());
  code.setLogger(&logger);
  x86::Compiler cc(&code);

  x86::Xmm number = cc.newXmmSs("number");
  x86::Xmm result = cc.newXmmSs("result");
  cc.addFunc(FuncSignatureT<float, float>())->setArg(0, number);
  FuncSignatureBuilder signature;
  signature.setRetT<float>();
  for (int i = 0; i < 10; i++) signature.addArgT<float>();
  InvokeNode* call;
  cc.invoke(&call, imm(tenth), signature);
  for (int i = 0; i < 10; i++) call->setArg(i, number);
  call->setRet(0, result);
  cc.ret(result);
  cc.endFunc();

  float (*pass)(float);
  if (cc.finalize() != kErrorOk || runtime.add(&pass, &code) != kErrorOk) return 2;
  float passed = pass(1.5);
  printf("the tenth argument is %g, and should be 1.5\n", passed);
  return passed != 1.5;
}
