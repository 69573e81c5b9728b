# shellcheck shell=bash
# Sourced by the installers: where they install, and how. Standard output is left to the caller.

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/gpu-tools
mkdir -p "$prefix"
exec 9>"$prefix/.lock" && flock 9

conda() { # DIRECTORY PACKAGE...
  local dir=$prefix/$1
  shift
  [[ -e $dir/.installed ]] && return
  rm -rf "$dir" # what an interrupted run left
  micromamba create -q -y -p "$dir" -c conda-forge "$@" >&2
  touch "$dir/.installed"
}

debian() { # PACKAGE...
  dpkg -s "$@" > /dev/null 2>&1 && return
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >&2
}
