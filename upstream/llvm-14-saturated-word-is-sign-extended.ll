; llc-14 -O2 -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; words: 0xa5a5a5a54f32d05e
; should store: 0xb2d05e00
; stores:       0xffffffffb2d05e00
target triple = "riscv64-unknown-linux-gnu"

define signext i32 @loop0(i8* %words) nounwind {
b0:
  %v1 = bitcast i8* %words to float*
  %v2 = load float, float* %v1, align 8
  %v3 = call i32 @llvm.fptoui.sat.i32.f32(float %v2)
  %v4 = zext i32 %v3 to i64
  %v5 = bitcast i8* %words to i64*
  store i64 %v4, i64* %v5, align 8
  ret i32 0
}
declare i32 @llvm.fptoui.sat.i32.f32(float)
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"target-abi", !"lp64d"}
