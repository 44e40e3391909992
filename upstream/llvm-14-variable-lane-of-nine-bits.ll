; llc-14 -O2 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x1
; should store: 0x200 0x0 0x0
; stores:       0x100 0x0 0x0
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to i64*
  %v2 = load i64, i64* %v1, align 8
  %v3 = and i64 %v2, 15
  %v4 = insertelement <16 x i9> zeroinitializer, i9 1, i64 %v3
  %v5 = bitcast <16 x i9> %v4 to i144
  %v6 = zext i144 %v5 to i192
  %v7 = bitcast i8* %words to i192*
  store i192 %v6, i192* %v7, align 8
  ret i32 0
}
