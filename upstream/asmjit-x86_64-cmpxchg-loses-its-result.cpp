// asmjit has `cmpxchg` only read its accumulator, so the Compiler drops what it writes there.
// Exits with 1 while the bug is there.
//
//   g++ -DASMJIT_STATIC asmjit-x86_64-cmpxchg-loses-its-result.cpp -lasmjit && ./a.out

#include <asmjit/x86.h>

#include <cstdint>
#include <cstdio>

using namespace asmjit;

static void nothing() {}

int main() {
  JitRuntime runtime;
  FileLogger logger(stdout);
  CodeHolder code;
  code.init(runtime.environment());
  code.setLogger(&logger);
  x86::Compiler cc(&code);

  x86::Gp cell = cc.newUInt64("cell");
  x86::Gp old = cc.newUInt64("old");
  FuncNode* function = cc.addFunc(FuncSignatureT<uint64_t, uint64_t*, uint64_t>());
  function->setArg(0, cell);
  function->setArg(1, old);
  // The first call spills `old`. The second should spill it again.
  InvokeNode* call;
  cc.invoke(&call, imm(nothing), FuncSignatureT<void>());
  cc.lock().cmpxchg(x86::qword_ptr(cell), cell, old);
  cc.invoke(&call, imm(nothing), FuncSignatureT<void>());
  cc.ret(old);
  cc.endFunc();

  uint64_t (*swap)(uint64_t*, uint64_t);
  if (cc.finalize() != kErrorOk || runtime.add(&swap, &code) != kErrorOk) return 2;
  uint64_t word = 7;
  uint64_t found = swap(&word, 1);
  printf("the old value is %lu, and should be 7\n", found);
  return found != 7;
}
