#!/usr/bin/env bash
# Builds the libFuzzer targets into $OUT. Run it from the repository's root.
set -euo pipefail
: "${OUT:?must name the folder for the targets}"

# Sanitizers do not work with the harness's signal handlers and stack switching. The builder image
# asks for one through these, and offers a libFuzzer that was built to match.
unset RUSTFLAGS CFLAGS CXXFLAGS CUSTOM_LIBFUZZER_PATH CUSTOM_LIBFUZZER_STD_CXX

triple=x86_64-unknown-linux-gnu
cargo fuzz build --fuzz-dir fuzz_targets --sanitizer none --release --target "$triple"

mkdir -p "$OUT"
for target in differential allocator parser pypy_log; do
  cp "${CARGO_TARGET_DIR:-target}/$triple/release/$target" "$OUT/"
done
# Short inputs make only tiny cases.
for target in differential allocator; do
  printf '[libfuzzer]\nlen_control = 0\n' >"$OUT/$target.options"
done
