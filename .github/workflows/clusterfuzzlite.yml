name: ClusterFuzzLite

# Each night grows the corpus, prunes it, and reports what it covers. The corpus, the report and any
# crash are kept as artifacts. A pull request is fuzzed from that corpus.
on:
  pull_request:
  schedule:
    - cron: "43 3 * * *"
  workflow_dispatch:

# The corpus is fetched from the artifacts of earlier runs.
permissions:
  actions: read
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    steps:
      # `address` is the only name that it takes for Rust. The targets have no sanitizer, which is
      # what the check of the build would object to.
      - uses: google/clusterfuzzlite/actions/build_fuzzers@v1
        with:
          language: rust
          sanitizer: address
          bad-build-check: false
          github-token: ${{ secrets.GITHUB_TOKEN }}
      - uses: google/clusterfuzzlite/actions/run_fuzzers@v1
        with:
          language: rust
          sanitizer: address
          mode: ${{ github.event_name == 'pull_request' && 'code-change' || 'batch' }}
          fuzz-seconds: ${{ github.event_name == 'pull_request' && 600 || 3600 }}
          github-token: ${{ secrets.GITHUB_TOKEN }}

  corpus:
    needs: fuzz
    if: ${{ !cancelled() && github.event_name != 'pull_request' }}
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        include:
          - mode: prune
            sanitizer: address
          - mode: coverage
            sanitizer: coverage
    steps:
      - uses: google/clusterfuzzlite/actions/build_fuzzers@v1
        with:
          language: rust
          sanitizer: ${{ matrix.sanitizer }}
          bad-build-check: false
          github-token: ${{ secrets.GITHUB_TOKEN }}
      - uses: google/clusterfuzzlite/actions/run_fuzzers@v1
        with:
          language: rust
          sanitizer: ${{ matrix.sanitizer }}
          mode: ${{ matrix.mode }}
          fuzz-seconds: 600
          github-token: ${{ secrets.GITHUB_TOKEN }}
