; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x7ff0000000000001
; should store: 0x3ff0000000000000
; stores:       0x7ff8000000000001
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load double, ptr %words, align 8
  %v2 = fcmp olt double %v1, 0x3FF0000000000000
  %v3 = select i1 %v2, double %v1, double 0x3FF0000000000000
  store double %v3, ptr %words, align 8
  ret i32 0
}
