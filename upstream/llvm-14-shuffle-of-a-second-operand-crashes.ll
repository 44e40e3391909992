; llc-14 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; llc crashes in the pass "Interleaved Access Pass".
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to <4 x i8>*
  %v2 = load <4 x i8>, <4 x i8>* %v1, align 8
  %v3 = xor <4 x i8> %v2, zeroinitializer
  %v4 = shufflevector <4 x i8> zeroinitializer, <4 x i8> %v3, <2 x i32> <i32 1, i32 3>
  ret i32 0
}
