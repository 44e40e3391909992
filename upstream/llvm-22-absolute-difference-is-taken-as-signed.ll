; llc-22 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x0
; should store: 0xffffffffffffffff
; stores:       0x1
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i64, ptr %words, align 8
  %v2 = sub i64 %v1, -1
  %v3 = sub i64 -1, %v1
  %v4 = icmp ult i64 %v1, -1
  %v5 = select i1 %v4, i64 %v3, i64 %v2
  store i64 %v5, ptr %words, align 8
  ret i32 0
}
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
