#!/usr/bin/env bash
# Writes TARGET_seed_corpus.zip for each libFuzzer target into a folder. Run it from the
# repository's root.
set -euo pipefail
out=$(realpath "${1:?must name the folder for the seeds}")
rm -f "$out"/*_seed_corpus.zip

cases() { find regressions oracle/tests/cases oracle/tests/wide -name '*.trace' | LC_ALL=C sort; }
cases | zip -q "$out/parser_seed_corpus.zip" -@
zip -q -j "$out/pypy_log_seed_corpus.zip" oracle/tests/fixtures/pypy/*.log

# The generator takes any bytes. Compressed text is as good as random ones, and is the same each time.
noise=$(mktemp -d)
trap 'rm -r "$noise"' EXIT
cases | xargs gzip --no-name --stdout | split --bytes 1024 - "$noise/"
for target in differential allocator; do
  zip -q -j "$out/${target}_seed_corpus.zip" "$noise"/*
done
