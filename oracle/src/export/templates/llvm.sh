# LLC=llc-22 ./run.sh tries another version.
llc=$(find_tool "${LLC:-llc-@VERSION@}") || exit 2
flags=(@FLAGS@ -filetype=obj)
if grep -q '(ptr ' "$here/bug.ll" && [[ $("$llc" --version) == *'version 14.'* ]]; then
  flags+=(-opaque-pointers)
fi
"$llc" "${flags[@]}" -mtriple=@TRIPLE@ -o "$work/empty.o" </dev/null ||
  give_up "$llc lacks the target or a flag."
[[ -r $here/bug.ll ]] || give_up "bug.ll is missing."

if ! limited "$llc" "${flags[@]}" "$here/bug.ll" -o "$work/bug.o" 2>&1 | tee "$work/log" >&2; then
  if grep -Eq 'bug\.ll:[0-9]+:[0-9]+: error|input module cannot be verified' "$work/log"; then
    give_up "$llc cannot read bug.ll."
  fi
  exit 1
fi
