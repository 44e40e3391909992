; llc-14 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0xa5a5a5a5a5a5a5a7
; should return 1, but returns 0
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to i64*
  %v2 = load i64, i64* %v1, align 8
  %v3 = trunc i64 %v2 to i2
  %v4 = call { i2, i1 } @llvm.smul.with.overflow.i2(i2 -2, i2 %v3)
  %v5 = extractvalue { i2, i1 } %v4, 0
  %v6 = extractvalue { i2, i1 } %v4, 1
  br i1 %v6, label %b1, label %b2, !prof !1
b1:
  ret i32 1
b2:
  ret i32 0
}
declare { i2, i1 } @llvm.smul.with.overflow.i2(i2, i2)
!0 = !{!"branch_weights", i32 1, i32 2000}
!1 = !{!"branch_weights", i32 2000, i32 1}
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
