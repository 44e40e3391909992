// asmjit's Compiler moves a value into a callee-saved register that the prolog does not save.
// Exits with 1 while the bug is there.
//
//   g++ -DASMJIT_STATIC asmjit-does-not-save-a-register.cpp -lasmjit && ./a.out

#include <asmjit/x86.h>

#include <cstdint>
#include <cstdio>
#include <vector>

using namespace asmjit;

static uint64_t seven() {
  return 7;
}

// Keeps the result of a call across a multiplication, which needs rax, and across ten other values.
static Label emitFunction(x86::Compiler& cc) {
  FuncNode* function = cc.addFunc(FuncSignatureT<uint64_t>());
  x86::Gp result = cc.newUInt64("result");
  InvokeNode* call;
  cc.invoke(&call, imm(seven), FuncSignatureT<uint64_t>());
  call->setRet(0, result);

  x86::Gp low = cc.newUInt64("low");
  x86::Gp high = cc.newUInt64("high");
  cc.mov(low, 3);
  cc.mul(high, low, low);
  std::vector<x86::Gp> values;
  for (int i = 0; i < 10; i++) {
    values.push_back(cc.newUInt64());
    cc.mov(values.back(), i);
  }
  for (const x86::Gp& value : values) cc.add(low, value);

  cc.ret(result);
  cc.endFunc();
  return function->label();
}

// Returns r12 after a call with 12345 in it.
static Label emitCaller(x86::Compiler& cc, Label callee) {
  Label caller = cc.newLabel();
  cc.bind(caller);
  cc.push(x86::r12);
  cc.mov(x86::r12, 12345);
  cc.emit(x86::Inst::kIdCall, callee);
  cc.mov(x86::rax, x86::r12);
  cc.pop(x86::r12);
  cc.emit(x86::Inst::kIdRet);
  return caller;
}

int main() {
  JitRuntime runtime;
  FileLogger logger(stdout);
  CodeHolder code;
  code.init(runtime.environment());
  code.setLogger(&logger);
  x86::Compiler cc(&code);
  Label caller = emitCaller(cc, emitFunction(cc));

  char* start;
  if (cc.finalize() != kErrorOk || runtime.add(&start, &code) != kErrorOk) return 2;
  long r12 = reinterpret_cast<long (*)()>(start + code.labelOffset(caller))();
  printf("r12 is %ld, and should be 12345\n", r12);
  return r12 != 12345;
}
