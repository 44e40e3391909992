; llc-22 -O2 -mcpu=x86-64 -relocation-model=pic -fast-isel=1 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x8000000000000000
; should store: 0x1
; stores:       0xffffffffffffffff
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i64, ptr %words, align 8
  %v2 = sdiv exact i64 %v1, -9223372036854775808
  store i64 %v2, ptr %words, align 8
  ret i32 0
}
