; llc-19 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x1 0x2
; should store: 0xffffffffffffffff 0xffffffffffffffff
; stores:       0xffffffffffffffff 0x0
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i64, ptr %words, align 8
  %v2 = getelementptr i8, ptr %words, i64 8
  %v3 = load i64, ptr %v2, align 8
  %v4 = call i128 @llvm.scmp.i128.i64(i64 %v1, i64 %v3)
  store i128 %v4, ptr %words, align 8
  ret i32 0
}
declare i128 @llvm.scmp.i128.i64(i64, i64)
