; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0xfff6cf279c381cff
; should store: 0xfff6cf279c381cff
; stores:       0xfffecf279c381cff
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load double, ptr %words, align 8
  %v2 = fcmp oge double %v1, 0x47EFFFFFE0000000
  %v3 = zext i1 %v2 to i8
  %v4 = select i1 %v2, double 0x47EFFFFFE0000000, double %v1
  store double %v4, ptr %words, align 8
  ret i32 0
}
