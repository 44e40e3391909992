; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=1 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; given:  i32 at words+0: 0x0000000c
; wanted: i32 at words+0: 0xfffffffd
; got:    i32 at words+0: 0x00000003
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i32, ptr %words, align 8
  %v2 = sdiv exact i32 %v1, -4
  store i32 %v2, ptr %words, align 8
  ret i32 0
}
