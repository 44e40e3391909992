# shellcheck shell=bash
# Installs Python environments for `run`, `lint` and `test`, which source this file.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/sidexit

fail() {
  echo "$1" >&2
  exit 2
}

# Sets `prefix` to a folder with the Python version $1 and the packages that the file $2 lists.
# Before it installs or waits for anything, it runs the remaining arguments as a command.
use_python() {
  local version=$1 requirements=$2
  shift 2
  local digest
  digest=$(sha256sum <"$requirements")
  prefix=$cache/pypy-python-$version-${digest:0:12}
  [[ -e $prefix/installed ]] && return

  command -v micromamba >/dev/null ||
    fail "This needs Python $version, which it installs from conda-forge with micromamba. \
Put micromamba on the PATH, then try again."
  "$@"
  mkdir -p "$cache" || fail "Set XDG_CACHE_HOME to a folder that can be written to."
  (
    flock 9
    [[ -e $prefix/installed ]] && exit
    # An installation that was cut short may have left some of it.
    rm -rf "$prefix" &&
      micromamba create --quiet --yes --prefix "$prefix" --override-channels \
        --channel conda-forge "python=$version" pip &&
      "$prefix/bin/python" -E -s -m pip install --quiet --no-python-version-warning \
        --requirement "$requirements" &&
      touch "$prefix/installed"
  ) 9>"$prefix.lock" >&2 </dev/null || fail "Python $version could not be installed in $prefix."
}

# The same for the Python that runs PyPy's back end.
use_rpython() {
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "PyPy's x86 back end needs Linux on x86-64."
  command -v "${CC:-gcc}" >/dev/null || fail "RPython needs a C compiler. Install gcc."
  use_python 2.7 "$here/requirements.txt" "$@"
  # RPython compiles against libffi, and that Python brings one.
  export CPATH=$prefix/include LIBRARY_PATH=$prefix/lib LD_RUN_PATH=$prefix/lib
}
