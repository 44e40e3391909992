// asmjit's Compiler for AArch64 emits spills whose offsets it cannot encode, once a frame is large.
// Exits with 1 while the bug is there.
//
//   g++ -DASMJIT_STATIC asmjit-aarch64-spill-slot-out-of-reach.cpp -lasmjit && ./a.out

#include <asmjit/arm/a64compiler.h>
#include <asmjit/core.h>

#include <cstdio>
#include <vector>

using namespace asmjit;

int main() {
  CodeHolder code;
  code.init(Environment(Arch::kAArch64));
  a64::Compiler cc(&code);

  a64::Gp word = cc.newUInt64("word");
  cc.addFunc(FuncSignatureT<void, void*>(CallConvId::kCDecl))->setArg(0, word);
  // Slots are not used again, so only 100 values need be live at once.
  for (int round = 0; round < 60; round++) {
    std::vector<a64::Gp> values;
    for (int i = 0; i < 100; i++) {
      values.push_back(cc.newUInt32());
      cc.ldr(values.back(), a64::ptr(word));
    }
    for (const a64::Gp& value : values) cc.str(value, a64::ptr(word));
  }
  cc.endFunc();

  Error error = cc.finalize();
  printf("finalize returns %s\n", DebugUtils::errorAsString(error));
  return error != kErrorOk;
}
