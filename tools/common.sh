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

# Unpacks packages that should not be installed for the whole system. It leaves apt's own state alone.
debian_unpacked() { # DIRECTORY SUITE PACKAGE...
  local dir=$prefix/$1 suite=$2
  shift 2
  [[ -e $dir/.installed ]] && return
  rm -rf "$dir" && mkdir -p "$dir/apt/lists/partial"
  sed -e "s/^Suites: .*/Suites: $suite/" -e '/^$/q' /etc/apt/sources.list.d/debian.sources > "$dir/apt/one.sources"
  local apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$dir/apt"
    -o "Dir::State::Lists=$dir/apt/lists" -o "Dir::Cache=$dir/apt")
  "${apt[@]}" update >&2
  (cd "$dir/apt" && "${apt[@]}" download "${@/%//$suite}" >&2)
  for package in "$dir"/apt/*.deb; do dpkg-deb --extract "$package" "$dir"; done
  rm -r "$dir/apt"
  touch "$dir/.installed"
}
