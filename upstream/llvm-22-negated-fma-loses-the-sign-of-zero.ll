; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x4000000000000000 0x4008000000000000 0xc018000000000000
; should store: 0x8000000000000000
; stores:       0x0
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load double, ptr %words, align 8
  %v2 = getelementptr i8, ptr %words, i64 8
  %v3 = load double, ptr %v2, align 8
  %v4 = getelementptr i8, ptr %words, i64 16
  %v5 = load double, ptr %v4, align 8
  %v6 = call double @llvm.fma.f64(double %v1, double %v3, double %v5)
  %v7 = fneg double %v6
  store double %v7, ptr %words, align 8
  ret i32 0
}
declare double @llvm.fma.f64(double, double, double)
