; llc-22 -O2 -mcpu=x86-64 -mattr=+avx2 -relocation-model=pic -fast-isel=1 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; The code has `vblendvps` with (%rdi) as an operand. It crashes if %last is a page's last float.
target triple = "x86_64-unknown-linux-gnu"

define float @choose(float %x, ptr %last) nounwind {
b0:
  %v1 = fcmp ogt float %x, 1.0
  %v2 = load float, ptr %last, align 4
  %v3 = select i1 %v1, float %v2, float %x
  ret float %v3
}
