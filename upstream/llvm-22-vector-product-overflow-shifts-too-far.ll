; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x100000000 0x300000002 0x500000004 0x700000006
; should store: 0x0 0x0 0x0 0x0
; stores:       0xffffffff00000000 0xffffffffffffffff 0xffffffffffffffff 0xffffffffffffffff
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load <8 x i32>, ptr %words, align 8
  %v2 = call { <8 x i32>, <8 x i1> } @llvm.smul.with.overflow.v8i32(<8 x i32> %v1, <8 x i32> %v1)
  %v3 = extractvalue { <8 x i32>, <8 x i1> } %v2, 0
  %v4 = extractvalue { <8 x i32>, <8 x i1> } %v2, 1
  %v5 = sext <8 x i1> %v4 to <8 x i32>
  store <8 x i32> %v5, ptr %words, align 8
  ret i32 0
}
declare { <8 x i32>, <8 x i1> } @llvm.smul.with.overflow.v8i32(<8 x i32>, <8 x i32>)
