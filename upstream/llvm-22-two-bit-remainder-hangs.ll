; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; llc does not return.
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i64, ptr %words, align 8
  %v2 = trunc i64 %v1 to i2
  %v3 = icmp eq i2 0, 0
  %v4 = icmp eq i2 0, -1
  %v5 = select i1 %v3, i2 1, i2 0
  %v6 = select i1 %v4, i2 1, i2 %v5
  %v7 = srem i2 %v2, %v6
  %v8 = select i1 %v3, i2 %v2, i2 %v7
  %v9 = zext i2 %v8 to i64
  store i64 %v9, ptr %words, align 8
  ret i32 0
}
