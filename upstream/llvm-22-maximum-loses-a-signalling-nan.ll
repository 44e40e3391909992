; llc-22 -O2 -mcpu=x86-64 -mattr=+sse4.2,+popcnt,+bmi,+bmi2,+lzcnt,+avx2,+fma,+avx512f,+avx512vl,+avx512bw,+avx512dq,+avx512cd -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; given:  i8 at words+0: 0x00
; given:  f64 at words+8: 0xfff0000000010000
; wanted: f64 at words+0: nan
; got:    f64 at words+0: 0x0000000000000000
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i8, ptr %words, align 8
  %v2 = getelementptr i8, ptr %words, i64 8
  %v3 = load double, ptr %v2, align 8
  %v4 = uitofp i8 %v1 to double
  %v5 = call double @llvm.maximum.f64(double %v4, double %v3)
  store double %v5, ptr %words, align 8
  ret i32 0
}
declare double @llvm.maximum.f64(double, double)
