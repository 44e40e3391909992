; llc-14 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0 -opaque-pointers
; words: 0x64 0x5
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i8, ptr %words, align 8
  %v2 = getelementptr i8, ptr %words, i64 8
  %v3 = load i8, ptr %v2, align 8
  %v4 = add i8 %v1, %v3
  %v5 = zext i8 %v4 to i32
  %v6 = ashr i32 %v5, 20
  store i32 %v6, ptr %words, align 8
  ret i32 0
}
