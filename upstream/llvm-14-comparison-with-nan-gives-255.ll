; llc-14 -O2 -mcpu=x86-64 -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0xa5a5a5a500000000
; should store: 0x1
; stores:       0xff
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to float*
  %v2 = load float, float* %v1, align 8
  %v3 = fcmp une float bitcast (i32 2143289344 to float), %v2
  %v4 = zext i1 %v3 to i8
  %v5 = bitcast i8* %words to i8*
  store i8 %v4, i8* %v5, align 8
  ret i32 0
}
