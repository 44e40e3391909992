; llc-22 -O0 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0x0 0x0
; should store: 0x8
; stores:       0x0
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = atomicrmw umin ptr %words, i8 0 seq_cst
  %v2 = getelementptr i8, ptr %words, i64 8
  %v3 = cmpxchg ptr %v2, i64 -1, i64 0 seq_cst monotonic
  %v4 = call i8 @llvm.ctlz.i8(i8 %v1, i1 false)
  %v5 = icmp ne i8 %v1, 0
  %v6 = select i1 %v5, i8 0, i8 %v4
  store i8 %v6, ptr %words, align 8
  ret i32 0
}
declare i8 @llvm.ctlz.i8(i8, i1)
