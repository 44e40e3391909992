; llc-14 -O2 -mcpu=x86-64 -mattr=+sse4.2,+popcnt,+bmi,+bmi2,+lzcnt,+avx2,+fma,+avx512f,+avx512vl,+avx512bw,+avx512dq,+avx512cd -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; llc crashes in the pass "X86 Domain Reassignment Pass".
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(i8* %words) nounwind {
b0:
  ret i32 0
}
