; llc-22 -O2 -mcpu=x86-64 -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; llc does not return.
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  store <2 x i32> zeroinitializer, ptr %words, align 8
  ret i32 0
}
