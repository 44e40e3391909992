
machine=@MACHINE@
linkers=(ld.lld ld.lld-22 ld.lld-19 ld.lld-14)
emulator=()
if [[ $(uname -m) == "$machine" ]]; then
  linkers+=(ld)
else
  emulator=("$(find_tool "qemu-$machine" "qemu-$machine-static")") || exit 2
fi
linker=$(find_tool "${linkers[@]}") || exit 2

"$llc" @DRIVER_FLAGS@ "$here/driver.ll" -o "$work/driver.o" ||
  give_up "$llc cannot compile the driver."
link=("$linker" -static --section-start=.helpers=@HELPERS@ -o "$work/program")
objects=("$work/driver.o" "$work/bug.o")
# The driver needs no library, but the compiler may have called one, say for floor or __divti3.
if ! "${link[@]}" "${objects[@]}" 2>/dev/null; then
  system=$machine-linux-gnu
  for folder in "/usr/$system/lib" "/usr/lib/$system" /usr/lib/gcc{,-cross}/"$system"/*; do
    link+=("-L$folder")
  done
  "${link[@]}" -l:crt1.o -l:crti.o "${objects[@]}" --start-group -lm -lc -lgcc -lgcc_eh \
    --end-group -l:crtn.o ||
    give_up "The code calls a library. It needs the static libc, libm and libgcc for $machine."
fi

[[ -r $here/expected.txt ]] || give_up "expected.txt is missing."
limited "${emulator[@]}" "$work/program" >"$work/actual.txt"
status=$?
((status != 2)) || give_up "The driver cannot map its memory."
diff -U 9 --label expected --label actual "$here/expected.txt" "$work/actual.txt" || exit 1
((status == 0)) || exit 1
echo "The results are right."
