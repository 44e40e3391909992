; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=1 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0xa5a5a5a5a5a5a5a4
; should store: 0x0
; stores:       0x1
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i64, ptr %words, align 8
  %v2 = trunc i64 %v1 to i1
  %v3 = mul i1 %v2, true
  %v4 = sext i1 %v2 to i2
  %v5 = sext i1 true to i2
  %v6 = mul i2 %v4, %v5
  %v7 = lshr i2 %v6, 1
  %v8 = trunc i2 %v7 to i1
  %v9 = ashr i1 %v3, false
  %v10 = icmp ne i1 %v8, %v9
  %v11 = zext i1 %v10 to i64
  store i64 %v11, ptr %words, align 1
  ret i32 0
}
