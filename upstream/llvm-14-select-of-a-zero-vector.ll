; llc-14 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0 -opaque-pointers
; words: 0x4030201 0xd
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load <4 x i8>, ptr %words, align 8
  %v2 = getelementptr i8, ptr %words, i64 8
  %v3 = load i64, ptr %v2, align 8
  %v4 = trunc i64 %v3 to i4
  %v5 = bitcast i4 %v4 to <4 x i1>
  %v6 = sub <4 x i8> %v1, %v1
  %v7 = select <4 x i1> %v5, <4 x i8> <i8 9, i8 9, i8 9, i8 9>, <4 x i8> %v6
  store <4 x i8> %v7, ptr %words, align 8
  ret i32 0
}
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
