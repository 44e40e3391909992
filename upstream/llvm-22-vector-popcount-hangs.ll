; llc-22 -O0 -mcpu=x86-64 -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; llc does not return.
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load <16 x i8>, ptr %words, align 8
  %v2 = call <16 x i8> @llvm.ctpop.v16i8(<16 x i8> %v1)
  store <16 x i8> %v2, ptr %words, align 8
  ret i32 0
}
declare <16 x i8> @llvm.ctpop.v16i8(<16 x i8>)
