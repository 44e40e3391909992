// asmjit's Compiler for AArch64 keeps a value in x30 across `blr`, which overwrites x30.
// Exits with 1 while the bug is there.
//
//   g++ -DASMJIT_STATIC asmjit-aarch64-keeps-a-value-in-x30.cpp -lasmjit && ./a.out

#include <asmjit/arm/a64compiler.h>
#include <asmjit/core.h>

#include <cstdio>
#include <string>
#include <vector>

using namespace asmjit;

int main() {
  StringLogger logger;
  CodeHolder code;
  code.init(Environment(Arch::kAArch64));
  code.setLogger(&logger);
  a64::Compiler cc(&code);

  a64::Gp words = cc.newUInt64("words");
  a64::Gp callee = cc.newUInt64("callee");
  FuncNode* function = cc.addFunc(FuncSignatureT<void, void*, void*>(CallConvId::kCDecl));
  function->setArg(0, words);
  function->setArg(1, callee);
  std::vector<a64::Gp> values;
  for (int i = 0; i < 28; i++) {
    values.push_back(cc.newUInt64());
    cc.ldr(values[i], a64::ptr(words, 8 * i));
  }
  InvokeNode* call;
  cc.invoke(&call, callee, FuncSignatureT<void>(CallConvId::kCDecl));
  for (int i = 0; i < 28; i++) cc.str(values[i], a64::ptr(words, 8 * i));
  cc.endFunc();
  if (cc.finalize() != kErrorOk) return 2;

  // After the call, x30 must be loaded again before it is stored.
  std::string listing = logger.data();
  fputs(listing.c_str(), stdout);
  size_t afterCall = listing.find("blr");
  return listing.find("str x30", afterCall) < listing.find("ldr x30", afterCall);
}
