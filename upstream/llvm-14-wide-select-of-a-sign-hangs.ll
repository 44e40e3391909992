; llc-14 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; llc does not return.
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to i128*
  %v2 = load i128, i128* %v1, align 1
  %v3 = icmp slt i128 -1, %v2
  %v4 = select i1 %v3, i1 true, i1 false
  %v5 = icmp ne i1 %v4, false
  %v6 = zext i1 %v5 to i128
  %v7 = sub i128 0, %v6
  %v8 = xor i128 -1, 1329227995784915872903807060280344575
  %v9 = and i128 %v8, %v7
  %v10 = xor i128 1329227995784915872903807060280344575, %v9
  %v11 = bitcast i8* %words to i128*
  store i128 %v10, i128* %v11, align 1
  ret i32 0
}
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
