; llc-14 -O0 -mcpu=generic -relocation-model=pic -fast-isel=0 -global-isel=1 -global-isel-abort=2 -verify-machineinstrs=0
; llc stops with "Not supported instr" in the pass "AArch64 Assembly Printer".
target triple = "aarch64-unknown-linux-gnu"

define i32 @loop0(i8* %words) nounwind {
b0:
  %v5 = bitcast i8* %words to i128*
  %v6 = load i128, i128* %v5, align 8
  %v7 = getelementptr i8, i8* %words, i64 16
  %v8 = bitcast i8* %v7 to <8 x i32>*
  %v9 = load <8 x i32>, <8 x i32>* %v8, align 8
  %v10 = getelementptr i8, i8* %words, i64 48
  %v11 = bitcast i8* %v10 to i64*
  %v12 = load i64, i64* %v11, align 8
  %v13 = getelementptr i8, i8* %words, i64 56
  %v14 = bitcast i8* %v13 to i64*
  %v15 = load i64, i64* %v14, align 8
  br label %b1
b1:
  %v1 = phi i128 [ %v6, %b0 ], [ %v1, %b2 ]
  %v2 = phi <8 x i32> [ %v9, %b0 ], [ %v2, %b2 ]
  %v3 = phi i64 [ %v12, %b0 ], [ %v3, %b2 ]
  %v4 = phi i64 [ %v15, %b0 ], [ %v4, %b2 ]
  %v16 = icmp ne i64 0, 0
  br i1 %v16, label %b3, label %b2, !prof !0
b2:
  br label %b1
b3:
  %v17 = bitcast i8* %words to i128*
  store i128 %v1, i128* %v17, align 8
  ret i32 0
}
!0 = !{!"branch_weights", i32 1, i32 2000}
!1 = !{!"branch_weights", i32 2000, i32 1}
