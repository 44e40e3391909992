; llc-14 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x7ffffffff 0xa5a5a5a5a5a5a5a5
; should store: 0x64
; stores:       0x1
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to <2 x i32>*
  %v2 = load <2 x i32>, <2 x i32>* %v1, align 8
  %v3 = getelementptr i8, i8* %words, i64 8
  %v4 = bitcast i8* %v3 to i64*
  %v5 = load i64, i64* %v4, align 8
  %v6 = trunc i64 %v5 to i2
  %v7 = bitcast i2 %v6 to <2 x i1>
  %v8 = call <2 x i32> @llvm.ctpop.v2i32(<2 x i32> %v2)
  %v9 = ashr <2 x i32> %v8, <i32 10, i32 10>
  %v10 = select <2 x i1> %v7, <2 x i32> <i32 100, i32 100>, <2 x i32> %v9
  %v11 = bitcast i8* %words to <2 x i32>*
  store <2 x i32> %v10, <2 x i32>* %v11, align 8
  ret i32 0
}
declare <2 x i32> @llvm.ctpop.v2i32(<2 x i32>)
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
