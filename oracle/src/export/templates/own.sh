# SIDEXIT_SOURCE names the folder of sidexit's source, whose back end is tested.
backend=$(cd -- "${SIDEXIT_SOURCE:-.}/backend" 2>/dev/null && pwd) ||
  give_up "Set SIDEXIT_SOURCE to the folder of sidexit's source."
cargo=$(find_tool cargo) || exit 2
[[ $(uname -m) == @MACHINE@ ]] || give_up "The test needs a CPU of the kind that it compiles for."
mkdir "$work/src" && cp "$here/bug.rs" "$work/src/lib.rs" && ln -s "$backend/.." "$work/source" ||
  exit 2
cat >"$work/Cargo.toml" <<'END'
[package]
name = "bug"
edition = "2024"

[dependencies]
sidexit-backend = { path = "source/backend", features = ["faults"] }

[profile.dev]
debug = false

[workspace]
exclude = ["source"]
END
test=("$cargo" test --quiet --lib --manifest-path "$work/Cargo.toml")
test+=(--target-dir "${CARGO_TARGET_DIR:-$here/target}")
"${test[@]}" --no-run || give_up "The test cannot be built."
limited "${test[@]}" || exit 1
