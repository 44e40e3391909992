; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; llc does not return.
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i128, ptr %words, align 8
  %v2 = bitcast i128 %v1 to <32 x i4>
  %v3 = call <32 x i4> @llvm.ctlz.v32i4(<32 x i4> %v2, i1 false)
  %v4 = zext <32 x i4> %v3 to <32 x i8>
  store <32 x i8> %v4, ptr %words, align 8
  ret i32 0
}
declare <32 x i4> @llvm.ctlz.v32i4(<32 x i4>, i1)
