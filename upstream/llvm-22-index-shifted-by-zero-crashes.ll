; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=1 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; llc crashes.
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i32, ptr %words, align 8
  %v2 = shl i32 %v1, 0
  %v3 = sext i32 %v2 to i64
  %v4 = and i64 %v3, 4294967295
  %v5 = icmp ne i64 0, 0
  br i1 %v5, label %b1, label %b2, !prof !1
b1:
  %v6 = shl i64 %v4, 2
  %v7 = add i64 137573171200, %v6
  %v8 = trunc i64 0 to i32
  %v9 = add i64 %v7, 16
  %v10 = inttoptr i64 %v9 to ptr
  store i32 %v8, ptr %v10, align 4
  %v11 = and i64 0, 0
  %v12 = and i64 %v11, 0
  store i64 %v12, ptr %words, align 8
  ret i32 1
b2:
  ret i32 0
}
!0 = !{!"branch_weights", i32 1, i32 2000}
!1 = !{!"branch_weights", i32 2000, i32 1}
