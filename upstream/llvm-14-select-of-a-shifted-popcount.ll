; llc-14 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0 -opaque-pointers
; words: 0x7ffffffff 0x1
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load <2 x i32>, ptr %words, align 8
  %v2 = getelementptr i8, ptr %words, i64 8
  %v3 = load i64, ptr %v2, align 8
  %v4 = trunc i64 %v3 to i2
  %v5 = bitcast i2 %v4 to <2 x i1>
  %v6 = call <2 x i32> @llvm.ctpop.v2i32(<2 x i32> %v1)
  %v7 = ashr <2 x i32> %v6, <i32 10, i32 10>
  %v8 = select <2 x i1> %v5, <2 x i32> <i32 100, i32 100>, <2 x i32> %v7
  store <2 x i32> %v8, ptr %words, align 8
  ret i32 0
}
declare <2 x i32> @llvm.ctpop.v2i32(<2 x i32>)
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
