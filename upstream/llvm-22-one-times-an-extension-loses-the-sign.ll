; llc-22 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; words: none
; should return 1, but returns 0
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = mul i64 1, -2049
  %v2 = sext i64 1 to i128
  %v3 = sext i64 -2049 to i128
  %v4 = mul i128 %v2, %v3
  %v5 = lshr i128 %v4, 64
  %v6 = trunc i128 %v5 to i64
  %v7 = ashr i64 %v1, 63
  %v8 = icmp ne i64 %v6, %v7
  br i1 %v8, label %b2, label %b1, !prof !0
b1:
  ret i32 1
b2:
  ret i32 0
}
!0 = !{!"branch_weights", i32 1, i32 2000}
!1 = !{!"branch_weights", i32 2000, i32 1}
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
