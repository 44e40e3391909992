; llc-14 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x1234
; should store: 0x34
; stores:       0x1234
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to i64*
  %v2 = load i64, i64* %v1, align 8
  %v3 = or i64 %v2, 65536
  %v4 = and i64 255, %v3
  %v5 = bitcast i8* %words to i64*
  store i64 %v4, i64* %v5, align 8
  ret i32 0
}
