# What the scripts share. Sourcing it moves to the root of the checkout.
# shellcheck shell=bash
set -euo pipefail
cd -P "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/rushlight
python=$cache/env/bin/python
build_packages=(g++ cmake ninja-build ccache pkg-config libhwy-dev libfmt-dev nlohmann-json3-dev zlib1g-dev
  libutfcpp-dev libeigen3-dev libcli11-dev libpng-dev libjpeg-dev libwebp-dev)
cpp_test_packages=(libgtest-dev libgmock-dev libbenchmark-dev)
test_packages=("${cpp_test_packages[@]}" graphviz dataset-fashion-mnist libopenmpi-dev openmpi-bin)

announce() { printf '\n== %s\n' "$*" >&2; }

# Prints those of the given Debian packages that aren't installed. Prints nothing on other systems.
missing_packages() {
  command -v dpkg-query >/dev/null || return 0
  local package
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || printf '%s ' "$package"
  done
}

install_packages() {
  local missing as_root=()
  read -ra missing <<<"$(missing_packages "$@")"
  ((${#missing[@]})) || return 0
  announce "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  # One unreachable third-party source fails the update, though the packages may still be had.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Makes $python an interpreter that has PyTorch and the tools. It lives in the cache, so that a new clone reuses it.
install_python_environment() (
  mkdir -p "$cache"
  exec 9>"$cache/env.lock"
  flock 9
  if [[ ! -x $python ]]; then
    announce "Making a Python environment in $cache/env"
    if command -v micromamba >/dev/null; then
      micromamba create -y -q -p "$cache/env" -c conda-forge python=3.11 pip \
        "pytorch=2.13.0=cpu_mkl*" "torchvision=0.28.0=cpu*" >&2
    else
      install_packages python3-dev python3-venv
      python3 -m venv "$cache/env"
    fi
  fi
  install_requirements scripts/requirements.txt
)

# Installs a file of requirements into that environment, unless it has been done.
install_requirements() {
  local stamp
  stamp=$cache/env/$(basename "$1" .txt).installed
  if cmp -s "$1" "$stamp"; then return; fi
  announce "Installing $1"
  PIP_ROOT_USER_ACTION=ignore "$python" -m pip install -q -r "$1" >&2
  cp "$1" "$stamp"
}

# Configures build/ with the given CMake options. It keeps those of earlier runs.
configure() {
  local options=("$@")
  if [[ ! -f build/CMakeCache.txt ]] && command -v ninja >/dev/null; then options+=(-G Ninja); fi
  if [[ -n ${RUSHLIGHT_WERROR:-} ]]; then options+=(-DRUSHLIGHT_WERROR="$RUSHLIGHT_WERROR"); fi
  cmake -S . -B build "${options[@]}" >/dev/null
}

# Installs and configures for every target: the tests, the benchmarks and the extension too.
set_up_development() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  install_python_environment
  configure -DRUSHLIGHT_CLI=ON -DRUSHLIGHT_TESTS=ON -DRUSHLIGHT_PYTHON=ON -DPython_EXECUTABLE="$python"
}

# Builds the given targets, or all.
build() { cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" ${1:+--target "$@"} >&2; }

# Makes $python the caller's python3, which must have PyTorch for CUDA, and builds for it unless this is a pack.
set_up_gpu_run() {
  python=$(command -v python3)
  if [[ ! -f build/packed ]]; then
    install_packages "${build_packages[@]}"
    configure -DRUSHLIGHT_CLI=ON -DRUSHLIGHT_PYTHON=ON -DPython_EXECUTABLE="$python"
    build rushlight_python rushlight_cli rushlight_shared rushlight_cuda
  fi
  # NVIDIA's libraries are those that came with PyTorch, so that both sides of a comparison use the same.
  local folders
  folders=$("$python" -c 'import glob, nvidia; print(*glob.glob(nvidia.__path__[0] + "/*/lib"), sep=":")')
  export LD_LIBRARY_PATH=$PWD/build/lib:$folders${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} PYTHONPATH=$PWD/build/python
}

check_third_party_files_on_gpu() {
  [[ -d ../shared/corpus ]] || return 0
  announce "Third-party model files on the GPU"
  local folder
  for folder in corpus field_models; do
    "$python" tests/python/gpu.py ../shared/corpus/check.py --folder "../shared/$folder"
  done
}

# Builds with Clang and a sanitizer. Usage: build_with_sanitizer FOLDER SANITIZERS TARGET...
build_with_sanitizer() {
  install_packages clang-22 libclang-rt-22-dev llvm-22
  cmake -S . -B "$1" -G Ninja -DCMAKE_CXX_COMPILER=clang++-22 -DRUSHLIGHT_CLI=OFF -DRUSHLIGHT_MPI=OFF \
    -DRUSHLIGHT_SANITIZE="$2" -DRUSHLIGHT_TESTS=ON >/dev/null
  # Otherwise the debug information would keep checkouts from sharing the cache.
  CCACHE_NOHASHDIR=1 cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:3}" >&2
}
