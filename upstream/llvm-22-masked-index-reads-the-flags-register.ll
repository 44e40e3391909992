; llc-22 -O2 -mcpu=generic -relocation-model=pic -fast-isel=1 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; given:  i64 at words+0: 0x0000002020000ff8
; given:  8 zeroed bytes at 0x2020000ff8
; The code dies of SIGSEGV.
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i64, ptr %words, align 8
  %v2 = and i32 -1, 0
  %v3 = sext i32 %v2 to i64
  %v4 = shl i64 %v3, 2
  %v5 = add i64 %v1, %v4
  %v6 = add i64 %v5, 4
  %v7 = inttoptr i64 %v6 to ptr
  %v8 = load i32, ptr %v7, align 1
  %v9 = zext i32 %v8 to i64
  store i64 %v9, ptr %words, align 8
  ret i32 0
}
