; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; wanted: f32 at words+0: 0x80000000
; got:    f32 at words+0: 0x00000000
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = fcmp ogt float 0x0000000000000000, 0x8000000000000000
  %v2 = select i1 %v1, float 0x0000000000000000, float 0x8000000000000000
  store float %v2, ptr %words, align 8
  ret i32 0
}
