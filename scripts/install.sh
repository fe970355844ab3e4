# shellcheck shell=bash
# Installs what the other scripts need and this machine lacks. They source it from the repository's root.

cache=${JLUME_CACHE:-/var/tmp/jlume-cache-$(id -u)}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# need COMMAND:DEBIAN_PACKAGE...
need() {
  local pair missing=()
  for pair; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "Install these packages, or what your system calls them, and try again: ${missing[*]}" >&2
    return 1
  fi
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# unpack COMMAND DEBIAN_PACKAGE: puts a command on the path without installing its package.
unpack() {
  local folder=$cache/debian-$2
  PATH=$PATH:$folder/usr/bin
  command -v "$1" >/dev/null && return
  apt-cache show "$2" &>/dev/null || as_root apt-get update -qq
  mkdir -p "$folder"
  (cd "$folder" && apt-get download -qq "$2" && dpkg-deb --extract "$2"_*.deb .)
}

need_rust() {
  PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
  need cc:build-essential
  if ! command -v cargo >/dev/null; then
    need curl:curl
    curl --proto '=https' -fsS https://sh.rustup.rs | sh -s -- -y --no-modify-path
  fi
}

# conda_jdk RELEASE: puts that JDK where the tests look.
conda_jdk() {
  [[ -x $cache/jdk-$1/bin/javac ]] || micromamba create -qy -p "$cache/jdk-$1" -c conda-forge "openjdk=$1" >/dev/null
}

# Makes sure that java and javac are on the path.
need_jdk() {
  [[ -z ${JAVA_HOME:-} ]] || PATH=$JAVA_HOME/bin:$PATH
  if ! command -v javac >/dev/null && command -v micromamba >/dev/null; then
    conda_jdk 25
    PATH=$cache/jdk-25/bin:$PATH
  fi
  need javac:default-jdk-headless
}

debian_arch() {
  if [[ $1 == aarch64 ]]; then echo arm64; else echo amd64; fi
}

# need_cross ARCH: sets up cargo to build for ARCH-unknown-linux-gnu.
need_cross() {
  local target=$1-unknown-linux-gnu
  need_rust
  [[ $1 != "$(uname -m)" ]] || return 0
  need "$1-linux-gnu-gcc:crossbuild-essential-$(debian_arch "$1")"
  [[ -d $(rustc --print target-libdir --target "$target") ]] || rustup target add "$target"
  export "CARGO_TARGET_${1^^}_UNKNOWN_LINUX_GNU_LINKER=$1-linux-gnu-gcc"
}
