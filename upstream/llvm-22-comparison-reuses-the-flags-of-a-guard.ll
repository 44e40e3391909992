; llc-22 -O2 -mcpu=x86-64 -relocation-model=pic -fast-isel=1 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; given:  i8 at words+0: 0x00
; wanted: i8 at words+0: 0x01
; got:    i8 at words+0: 0x00
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i8, ptr %words, align 8
  %v2 = icmp ne i8 %v1, 0
  br i1 %v2, label %b2, label %b1, !prof !0
b1:
  %v3 = icmp ule i8 %v1, -1
  %v4 = zext i1 %v3 to i8
  store i8 %v4, ptr %words, align 8
  ret i32 1
b2:
  ret i32 0
}
!0 = !{!"branch_weights", i32 1, i32 2000}
!1 = !{!"branch_weights", i32 2000, i32 1}
