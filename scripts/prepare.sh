# Sourced by scripts/play and scripts/test: finds the checkout, and installs what the build lacks.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PATH="$PATH:$HOME/.cargo/bin:${CUDA_PATH:-/usr/local/cuda}/bin:/opt/cuda/bin"
# With this set, llama.cpp is built without vector instructions.
unset SOURCE_DATE_EPOCH

has() { command -v "$1" >/dev/null 2>&1; }

fail() {
  echo "$*" >&2
  exit 1
}

# Runs an install command, asking first unless root or in CI.
run_install() {
  if [ "$(id -u)" != 0 ] && [ -z "${CI:-}" ]; then
    [ -t 0 ] || fail "Talewright needs some packages to build. Install them with: $*"
    read -r -p "Talewright needs some packages to build. Run \`$*\`? [Y/n] " answer
    case "$answer" in "" | [Yy]*) ;; *) fail "Nothing was installed." ;; esac
  fi
  "$@" >&2
}

# install_packages DEBIAN FEDORA ARCH HOMEBREW, each a list of packages.
install_packages() {
  local sudo=sudo
  [ "$(id -u)" != 0 ] || sudo=
  if [ "$(uname)" = Darwin ]; then
    has brew || fail "Install Homebrew (https://brew.sh), or else install: $4"
    run_install brew install $4
  elif has apt-get; then
    run_install $sudo sh -c "apt-get update -q && DEBIAN_FRONTEND=noninteractive apt-get install -qy $1"
  elif has dnf; then
    run_install $sudo dnf install -y $2
  elif has pacman; then
    run_install $sudo pacman -S --needed --noconfirm $3
  else
    fail "Install your system's equivalents of these Debian packages: $1"
  fi
}

# bindgen needs libclang with the compiler's own headers, and rodio needs ALSA's.
can_build() {
  has cmake && has make && has c++ && has clang || return 1
  [ "$(uname)" != Darwin ] || return 0
  has pkg-config && pkg-config --exists alsa || return 1
  [ -n "${LIBCLANG_PATH:-}" ] || [ -n "$(ls /usr/lib/llvm-*/lib/libclang.so /usr/lib{,64}/libclang.so 2>/dev/null)" ]
}

has cargo || fail "Talewright needs Rust. Get it from https://rustup.rs, and run this again."
if [ "$(uname)" = Darwin ] && ! xcode-select -p >/dev/null 2>&1; then
  run_install xcode-select --install
  fail "Run this again when Apple's command line tools have been installed."
fi
can_build || install_packages \
  "build-essential cmake clang libclang-dev pkg-config libasound2-dev" \
  "gcc-c++ make cmake clang clang-devel pkgconf-pkg-config alsa-lib-devel" \
  "base-devel cmake clang alsa-lib" \
  "cmake"

# Prints the cargo feature for this machine's GPU, or `none`. TALEWRIGHT_GPU overrides it.
gpu_feature() {
  if [ -n "${TALEWRIGHT_GPU:-}" ]; then
    echo "$TALEWRIGHT_GPU"
  elif [ "$(uname)" = Darwin ]; then
    [ "$(uname -m)" = arm64 ] && echo metal || echo none
  elif nvidia-smi -L >/dev/null 2>&1 && has nvcc; then
    echo cuda
  elif has_vulkan_card && has glslc && pkg-config --atleast-version=1.3.272 vulkan; then
    echo vulkan
  else
    if nvidia-smi -L >/dev/null 2>&1 || has_vulkan_card; then
      echo "This machine's GPU isn't used. docs/hardware.md says what to install; TALEWRIGHT_GPU=none silences this." >&2
    fi
    echo none
  fi
}

# Built-in graphics share the processor's memory, and are seldom the faster.
has_vulkan_card() { vulkaninfo --summary 2>/dev/null | grep DISCRETE_GPU >/dev/null; }
