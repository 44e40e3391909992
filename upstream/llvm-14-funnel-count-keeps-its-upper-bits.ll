; llc-14 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x1 0xa5a5a58000000000
; should store: 0x2 0x0
; stores:       0x2000000 0x0
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to i128*
  %v2 = load i128, i128* %v1, align 8
  %v3 = trunc i128 %v2 to i103
  %v4 = call i103 @llvm.fshl.i103(i103 %v3, i103 0, i103 %v3)
  %v5 = zext i103 %v4 to i128
  %v6 = bitcast i8* %words to i128*
  store i128 %v5, i128* %v6, align 8
  ret i32 0
}
declare i103 @llvm.fshl.i103(i103, i103, i103)
