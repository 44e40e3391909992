; llc-14 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0xa5a5a5a5a5a5a564 0xa5a5a5a5a5a5a505
; should store: 0x0
; stores:       0x69000
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to i8*
  %v2 = load i8, i8* %v1, align 8
  %v3 = getelementptr i8, i8* %words, i64 8
  %v4 = bitcast i8* %v3 to i8*
  %v5 = load i8, i8* %v4, align 8
  %v6 = add i8 %v2, %v5
  %v7 = zext i8 %v6 to i32
  %v8 = ashr i32 %v7, 20
  %v9 = bitcast i8* %words to i32*
  store i32 %v8, i32* %v9, align 8
  ret i32 0
}
