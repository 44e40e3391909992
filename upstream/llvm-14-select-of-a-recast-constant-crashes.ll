; llc-14 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; llc stops with "Cannot select" in the pass "AArch64 Instruction Selection".
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to i64*
  %v2 = load i64, i64* %v1, align 8
  %v3 = trunc i64 %v2 to i2
  %v4 = bitcast i2 %v3 to <2 x i1>
  %v5 = bitcast <4 x i16> <i16 3, i16 3, i16 3, i16 3> to <2 x float>
  %v6 = select <2 x i1> %v4, <2 x float> %v5, <2 x float> zeroinitializer
  %v7 = bitcast i8* %words to <2 x float>*
  store <2 x float> %v6, <2 x float>* %v7, align 8
  ret i32 0
}
