// asmjit's Compiler fails an assertion on a switch whose default is also in its jump table.
// Aborts while the bug is there, if asmjit was built with assertions, as Debian builds it.
//
//   g++ -DASMJIT_STATIC asmjit-branch-to-a-target-of-a-jump-table.cpp -lasmjit && ./a.out

#include <asmjit/x86.h>

#include <cstdint>

using namespace asmjit;

int main() {
  CodeHolder code;
  code.init(Environment(Arch::kX64));
  x86::Compiler cc(&code);

  x86::Gp key = cc.newUInt64("key");
  x86::Gp start = cc.newUInt64("start");
  x86::Gp target = cc.newUInt64("target");
  Label table = cc.newLabel();
  Label one = cc.newLabel();
  Label otherwise = cc.newLabel();

  cc.addFunc(FuncSignatureT<void, uint64_t>())->setArg(0, key);
  cc.cmp(key, 1);
  cc.ja(otherwise);
  cc.lea(start, x86::ptr(table));
  cc.movsxd(target, x86::dword_ptr(start, key, 2));
  cc.add(target, start);
  JumpAnnotation* targets = cc.newJumpAnnotation();
  targets->addLabel(otherwise);
  targets->addLabel(one);
  cc.jmp(target, targets);
  cc.bind(otherwise);
  cc.ret();
  cc.bind(one);
  cc.ret();
  cc.endFunc();

  cc.bind(table);
  cc.embedLabelDelta(otherwise, table, 4);
  cc.embedLabelDelta(one, table, 4);
  return cc.finalize() == kErrorOk ? 0 : 2;
}
