; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=1 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0xa5a5a5a5a5a5a5a4 0xa5a5a5a5a5a5a5a4
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i64, ptr %words, align 8
  %v2 = trunc i64 %v1 to i1
  %v3 = getelementptr i8, ptr %words, i64 8
  %v4 = load i64, ptr %v3, align 8
  %v5 = trunc i64 %v4 to i1
  %v6 = ashr i1 %v5, false
  %v7 = icmp ne i1 %v2, %v6
  %v8 = zext i1 %v7 to i64
  store i64 %v8, ptr %words, align 8
  ret i32 0
}
