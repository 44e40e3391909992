; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x1
; should store: 0x0
; stores:       0x1
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load <2 x i32>, ptr %words, align 8
  %v2 = call { <2 x i32>, <2 x i1> } @llvm.uadd.with.overflow.v2i32(<2 x i32> %v1, <2 x i32> <i32 2, i32 0>)
  %v3 = extractvalue { <2 x i32>, <2 x i1> } %v2, 0
  %v4 = extractvalue { <2 x i32>, <2 x i1> } %v2, 1
  %v5 = bitcast <2 x i1> %v4 to i2
  %v6 = zext i2 %v5 to i64
  store i64 %v6, ptr %words, align 8
  ret i32 0
}
declare { <2 x i32>, <2 x i1> } @llvm.uadd.with.overflow.v2i32(<2 x i32>, <2 x i32>)
