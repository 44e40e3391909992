; llc-14 -O0 -mcpu=x86-64 -relocation-model=pic -fast-isel=1 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0xffffffffffffffff 0x2
; should store: 0x0
; stores:       0xffffffffffffffff
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to i64*
  %v2 = load i64, i64* %v1, align 8
  %v3 = getelementptr i8, i8* %words, i64 8
  %v4 = bitcast i8* %v3 to i64*
  %v5 = load i64, i64* %v4, align 8
  %v6 = call { i64, i1 } @llvm.uadd.with.overflow.i64(i64 %v2, i64 %v5)
  %v7 = extractvalue { i64, i1 } %v6, 0
  %v8 = extractvalue { i64, i1 } %v6, 1
  %v9 = select i1 %v8, i64 0, i64 %v2
  %v10 = bitcast i8* %words to i64*
  store i64 %v9, i64* %v10, align 8
  ret i32 0
}
declare { i64, i1 } @llvm.uadd.with.overflow.i64(i64, i64)
