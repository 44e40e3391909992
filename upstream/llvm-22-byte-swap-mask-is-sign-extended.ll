; llc-22 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x102030405060708
; should store: 0x807060504030201
; stores:       0xa07060704030201
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i64, ptr %words, align 8
  %v2 = call i64 @llvm.bswap.i64(i64 %v1)
  store i64 %v2, ptr %words, align 8
  ret i32 0
}
declare i64 @llvm.bswap.i64(i64)
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
