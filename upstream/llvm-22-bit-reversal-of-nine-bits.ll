; llc-22 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x1ff
; should store: 0x1ff
; stores:       0x80
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i64, ptr %words, align 8
  %v2 = trunc i64 %v1 to i9
  %v3 = call i9 @llvm.bitreverse.i9(i9 %v2)
  %v4 = zext i9 %v3 to i64
  store i64 %v4, ptr %words, align 8
  ret i32 0
}
declare i9 @llvm.bitreverse.i9(i9)
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
