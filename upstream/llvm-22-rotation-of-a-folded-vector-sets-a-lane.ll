; llc-22 -O2 -mcpu=x86-64 -mattr=+sse4.2,+popcnt,+bmi,+bmi2,+lzcnt,+avx2,+fma,+avx512f,+avx512vl,+avx512bw,+avx512dq,+avx512cd -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; wanted: i16x8 at words+0: 0x0000 0x0000 0x0000 0x0000 0x0000 0x0000 0x0001 0x0000
; got:    i16x8 at words+0: 0x0000 0x0000 0x0000 0x0000 0x0000 0x0000 0xffff 0x0000
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind {
b0:
  %v1 = call { <8 x i8>, <8 x i1> } @llvm.usub.with.overflow.v8i8(<8 x i8> zeroinitializer, <8 x i8> <i8 0, i8 0, i8 0, i8 0, i8 0, i8 0, i8 -1, i8 0>)
  %v2 = extractvalue { <8 x i8>, <8 x i1> } %v1, 0
  %v3 = extractvalue { <8 x i8>, <8 x i1> } %v1, 1
  %v4 = zext <8 x i8> %v2 to <8 x i16>
  %v5 = call <8 x i16> @llvm.fshl.v8i16(<8 x i16> %v4, <8 x i16> %v4, <8 x i16> <i16 0, i16 1, i16 0, i16 0, i16 0, i16 0, i16 0, i16 0>)
  store <8 x i16> %v5, ptr %words, align 8
  ret i32 0
}
declare <8 x i16> @llvm.fshl.v8i16(<8 x i16>, <8 x i16>, <8 x i16>)
declare { <8 x i8>, <8 x i1> } @llvm.usub.with.overflow.v8i8(<8 x i8>, <8 x i8>)
