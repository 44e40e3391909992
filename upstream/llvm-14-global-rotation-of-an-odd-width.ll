; llc-14 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; words: none
; should store: 0x4
; stores:       0x8
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = call i9 @llvm.fshr.i9(i9 1, i9 1, i9 -1)
  %v2 = zext i9 %v1 to i64
  %v3 = bitcast i8* %words to i64*
  store i64 %v2, i64* %v3, align 8
  ret i32 0
}
declare i9 @llvm.fshr.i9(i9, i9, i9)
