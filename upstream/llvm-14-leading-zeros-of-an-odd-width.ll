; llc-14 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0xa5a5a5a5a5a5a800
; should store: 0x0
; stores:       0x4
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to i64*
  %v2 = load i64, i64* %v1, align 8
  %v3 = trunc i64 %v2 to i12
  %v4 = call i12 @llvm.ctlz.i12(i12 %v3, i1 false)
  %v5 = zext i12 %v4 to i64
  %v6 = bitcast i8* %words to i64*
  store i64 %v5, i64* %v6, align 8
  ret i32 0
}
declare i12 @llvm.ctlz.i12(i12, i1)
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
