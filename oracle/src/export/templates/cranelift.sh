# CRANELIFT=0.136.0 ./run.sh tries another version. The first build of each takes minutes.
version=${CRANELIFT:-@VERSION@}
cargo=$(find_tool cargo) || exit 2
target_dir=${CARGO_TARGET_DIR:-$here/target}
mkdir "$work/src" && cp "$here/compile_clif.rs" "$work/src/main.rs" || exit 2
cat >"$work/Cargo.toml" <<END
[package]
name = "compile-clif"
edition = "2021"

[dependencies]
cranelift-reader = "${version%.*}"

[dependencies.cranelift-codegen]
version = "=$version"
default-features = false
features = ["std", "x86", "arm64", "riscv64"]

[profile.dev]
debug = false

[workspace]
END
"$cargo" build --quiet --manifest-path "$work/Cargo.toml" --target-dir "$target_dir" ||
  give_up "Cranelift $version cannot be built."

limited "$target_dir/debug/compile-clif" "$here/bug.clif" >"$work/bug.ll"
case $? in
  0) ;;
  2) exit 2 ;;
  *) exit 1 ;;
esac
