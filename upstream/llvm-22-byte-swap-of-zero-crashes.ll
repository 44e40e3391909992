; llc-22 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; llc crashes in the pass "Detect Dead Lanes".
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = call i64 @llvm.bswap.i64(i64 0)
  store i64 %v1, ptr %words, align 8
  ret i32 0
}
declare i64 @llvm.bswap.i64(i64)
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
