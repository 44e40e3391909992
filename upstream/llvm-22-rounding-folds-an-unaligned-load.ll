; llc-22 -O2 -mcpu=x86-64 -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; given:  i64 at words+0: 0x0000000000000000
; given:  f32x4 at words+8: 0x3fc00000 0x3fc00000 0x3fc00000 0x3fc00000
; The code dies of SIGSEGV.
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i64, ptr %words, align 8
  %v2 = getelementptr i8, ptr %words, i64 8
  %v3 = load <4 x float>, ptr %v2, align 8
  %v4 = call <4 x float> @llvm.rint.v4f32(<4 x float> %v3)
  %v5 = fptosi <4 x float> %v4 to <4 x i32>
  store <4 x i32> %v5, ptr %words, align 8
  ret i32 0
}
declare <4 x float> @llvm.rint.v4f32(<4 x float>)
