; llc-22 -O2 -mcpu=x86-64 -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0xa5a5a5a5a5a5a500
; should store: 0xff
; stores:       0xffff
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i8, ptr %words, align 8
  %v2 = sub i8 %v1, %v1
  %v3 = insertelement <2 x i8> zeroinitializer, i8 %v2, i64 0
  %v4 = shufflevector <2 x i8> %v3, <2 x i8> zeroinitializer, <2 x i32> zeroinitializer
  %v5 = call <2 x i8> @llvm.fshr.v2i8(<2 x i8> zeroinitializer, <2 x i8> <i8 -1, i8 0>, <2 x i8> %v4)
  store <2 x i8> %v5, ptr %words, align 8
  ret i32 0
}
declare <2 x i8> @llvm.fshr.v2i8(<2 x i8>, <2 x i8>, <2 x i8>)
