; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; llc does not return.
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = bitcast <8 x i8> zeroinitializer to <16 x i4>
  %v2 = zext <16 x i4> %v1 to <16 x i8>
  store <16 x i8> %v2, ptr %words, align 8
  ret i32 0
}
