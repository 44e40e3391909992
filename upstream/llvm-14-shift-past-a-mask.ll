; llc-14 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0 -opaque-pointers
; words: 0xff
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i64, ptr %words, align 8
  %v2 = and i64 %v1, 6
  %v3 = lshr i64 %v2, 12
  store i64 %v3, ptr %words, align 8
  ret i32 0
}
