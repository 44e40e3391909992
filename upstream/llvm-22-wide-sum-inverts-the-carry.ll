; llc-22 -O2 -mcpu=x86-64 -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x1 0x0 0x2 0x0
; should store: 0x3 0x0
; stores:       0x3 0x1
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i128, ptr %words, align 8
  %v2 = getelementptr i8, ptr %words, i64 16
  %v3 = load i128, ptr %v2, align 8
  %v4 = add i128 %v1, %v3
  store i128 %v4, ptr %words, align 8
  ret i32 0
}
