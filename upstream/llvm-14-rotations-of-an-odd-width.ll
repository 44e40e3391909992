; llc-14 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0xa5a5a5a5a5a5a401
; should store: 0x2
; stores:       0x4
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to i64*
  %v2 = load i64, i64* %v1, align 8
  %v3 = trunc i64 %v2 to i9
  %v4 = call i9 @llvm.fshl.i9(i9 %v3, i9 %v3, i9 2)
  %v5 = call i9 @llvm.fshr.i9(i9 %v4, i9 %v4, i9 1)
  %v6 = zext i9 %v5 to i64
  %v7 = bitcast i8* %words to i64*
  store i64 %v6, i64* %v7, align 8
  ret i32 0
}
declare i9 @llvm.fshl.i9(i9, i9, i9)
declare i9 @llvm.fshr.i9(i9, i9, i9)
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
