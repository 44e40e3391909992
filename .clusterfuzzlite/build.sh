#!/usr/bin/env bash
# Builds the libFuzzer targets into $OUT, with their options and seeds. With SANITIZER=coverage they
# count the lines that they run. Run it from the repository's root.
set -euo pipefail
: "${OUT:?must name the folder for the targets}"

# Sanitizers do not work with the harness's signal handlers and stack switching. The builder image
# asks for one through these, and offers a libFuzzer that was built to match.
unset RUSTFLAGS CFLAGS CXXFLAGS CUSTOM_LIBFUZZER_PATH CUSTOM_LIBFUZZER_STD_CXX

triple=x86_64-unknown-linux-gnu
if [[ ${SANITIZER:-} == coverage ]]; then
  # Here the image turns `cargo fuzz build` into an unoptimized build of the whole workspace.
  RUSTFLAGS="--cfg fuzzing -C instrument-coverage" \
    cargo build --locked --release --target "$triple" --package sidexit-fuzz-targets --bins
else
  cargo fuzz build --fuzz-dir fuzz_targets --sanitizer none --release --target "$triple"
fi

mkdir -p "$OUT"
for target in differential allocator parser pypy_log; do
  cp "${CARGO_TARGET_DIR:-target}/$triple/release/$target" "$OUT/"
  # Short inputs make only tiny cases.
  printf '[libfuzzer]\nlen_control = 0\nmax_len = 16384\n' >"$OUT/$target.options"
done
.clusterfuzzlite/seeds.sh "$OUT"
