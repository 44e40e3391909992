; llc-14 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; words: none
; should store: 0xfffffffffffffffd 0xffffffffffffffff
; stores:       0xfffffffffffffffd 0x0
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = sext i64 -3 to i128
  %v2 = mul i128 %v1, 1
  %v3 = bitcast i8* %words to i128*
  store i128 %v2, i128* %v3, align 8
  ret i32 0
}
