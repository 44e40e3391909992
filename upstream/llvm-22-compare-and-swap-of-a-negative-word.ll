; llc-22 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0xffffffff
; should store: 0x7
; stores:       0xffffffff
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = load i32, ptr %words, align 1
  %v2 = cmpxchg ptr %words, i32 %v1, i32 7 seq_cst monotonic
  ret i32 0
}
