name: Nightly campaign

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      seconds:
        description: How long each shard runs
        default: "3600"

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable
      - run: scripts/setup --if-missing
      - run: cargo build --release --locked --bin sidexit
      - uses: actions/upload-artifact@v4
        with:
          name: sidexit
          path: target/release/sidexit
          retention-days: 1
          overwrite: true

  shard:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: sidexit
      # The run's id is a seed that all shards share and no other night has.
      # Status 1 means findings: the last job fails on those, once they are in the report.
      - name: Fuzz
        env:
          DURATION: ${{ inputs.seconds || '3600' }}
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: |
          chmod +x sidexit
          ./sidexit fuzz --seed "$GITHUB_RUN_ID" --shard "$SHARD/$SHARDS" --time "$DURATION" --out shard || test $? -eq 1
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard
          retention-days: 1
          overwrite: true

  report:
    needs: [build, shard]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
      - name: Merge and report
        run: |
          chmod +x sidexit/sidexit
          sidexit/sidexit merge shard-* --out campaign
          sidexit/sidexit report campaign
      - uses: actions/upload-artifact@v4
        with:
          name: campaign
          path: campaign
      - name: Fail on findings
        run: jq --exit-status '.findings == []' campaign/campaign.json
