
# LLVM serves as an assembler for Cranelift's code, and compiles the driver.
if [[ -n ${LLC:-} ]]; then names=("$LLC"); else names=(llc llc-22 llc-19 llc-14); fi
llc=$(find_tool "${names[@]}") || exit 2
"$llc" -mtriple=@TRIPLE@ @DRIVER_FLAGS@ "$work/bug.ll" -o "$work/bug.o" || exit 2
