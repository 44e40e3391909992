; llc-22 -O2 -mcpu=x86-64 -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; given:  i8 at words+0: 0x00
; given:  i9 at words+8: 0x001
; wanted: i9 at words+0: 0x000
; got:    i9 at words+0: 0x1ff
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i8, ptr %words, align 1
  %v2 = getelementptr i8, ptr %words, i64 8
  %v3 = load i64, ptr %v2, align 8
  %v4 = trunc i64 %v3 to i9
  %v5 = icmp sgt i8 %v1, -1
  %v6 = zext i1 %v5 to i9
  %v7 = xor i9 %v6, -1
  %v8 = xor i9 %v4, -1
  %v9 = or i9 %v7, %v8
  %v10 = xor i9 %v9, -1
  %v11 = icmp ne i9 %v10, 0
  %v12 = select i1 %v11, i9 0, i9 -1
  %v13 = zext i9 %v12 to i64
  store i64 %v13, ptr %words, align 8
  ret i32 0
}
