; llc-22 -O2 -mcpu=x86-64 -mattr=+sse4.2,+popcnt,+avx2 -relocation-model=pic -fast-isel=0 -global-isel=0 -global-isel-abort=2 -verify-machineinstrs=0
; given:  i16x8 at words+0: 0x0000 0x0000 0x0000 0x0000 0x0000 0x0000 0x0000 0x0001
; wanted: i8x8 at words+0: 0x00 0x00 0x00 0x00 0x00 0x00 0x00 0x00
; got:    i8x8 at words+0: 0x00 0x00 0x00 0x00 0x00 0x00 0xff 0x00
target triple = "x86_64-unknown-linux-gnu"

define i32 @loop0(ptr %words) nounwind optsize {
b0:
  %v1 = load <8 x i16>, ptr %words, align 8
  %v2 = mul <8 x i16> %v1, <i16 -32768, i16 -32768, i16 1, i16 1, i16 -32768, i16 -32768, i16 1, i16 1>
  %v3 = zext <8 x i16> %v1 to <8 x i32>
  %v4 = zext <8 x i16> <i16 -32768, i16 -32768, i16 1, i16 1, i16 -32768, i16 -32768, i16 1, i16 1> to <8 x i32>
  %v5 = mul <8 x i32> %v3, %v4
  %v6 = lshr <8 x i32> %v5, <i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16, i32 16>
  %v7 = trunc <8 x i32> %v6 to <8 x i16>
  %v8 = icmp ne <8 x i16> %v7, zeroinitializer
  %v9 = sext <8 x i1> %v8 to <8 x i8>
  store <8 x i8> %v9, ptr %words, align 1
  ret i32 0
}
