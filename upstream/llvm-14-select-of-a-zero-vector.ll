; llc-14 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0xa5a5a5a504030201 0xa5a5a5a5a5a5a5ad
; should store: 0x9090009
; stores:       0x1010001
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to <4 x i8>*
  %v2 = load <4 x i8>, <4 x i8>* %v1, align 8
  %v3 = getelementptr i8, i8* %words, i64 8
  %v4 = bitcast i8* %v3 to i64*
  %v5 = load i64, i64* %v4, align 8
  %v6 = trunc i64 %v5 to i4
  %v7 = bitcast i4 %v6 to <4 x i1>
  %v8 = sub <4 x i8> %v2, %v2
  %v9 = select <4 x i1> %v7, <4 x i8> <i8 9, i8 9, i8 9, i8 9>, <4 x i8> %v8
  %v10 = bitcast i8* %words to <4 x i8>*
  store <4 x i8> %v9, <4 x i8>* %v10, align 8
  ret i32 0
}
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
