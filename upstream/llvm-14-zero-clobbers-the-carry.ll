; llc-14 -O0 -mcpu=x86-64 -relocation-model=pic -fast-isel=1 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0 -opaque-pointers
; words: 0xffffffffffffffff 0x2
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i64, ptr %words, align 8
  %v2 = getelementptr i8, ptr %words, i64 8
  %v3 = load i64, ptr %v2, align 8
  %v4 = call { i64, i1 } @llvm.uadd.with.overflow.i64(i64 %v1, i64 %v3)
  %v5 = extractvalue { i64, i1 } %v4, 0
  %v6 = extractvalue { i64, i1 } %v4, 1
  %v7 = select i1 %v6, i64 0, i64 %v1
  store i64 %v7, ptr %words, align 8
  ret i32 0
}
declare { i64, i1 } @llvm.uadd.with.overflow.i64(i64, i64)
