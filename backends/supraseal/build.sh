#!/usr/bin/env bash
# usage: build.sh [ARCH]
# Builds target/release/libproofrack_supraseal.so for one GPU architecture, such as 90 for an H100.
# Without ARCH it builds for the vendor's own list. nvcc comes from $NVCC, or else from the PATH.
set -euo pipefail

fail() { echo "build.sh: $1" >&2; exit 2; }

arch=${1:-}
[[ $# -le 1 && $arch =~ ^[0-9]*$ ]] || fail "usage: build.sh [ARCH], where ARCH is a number such as 90"
nvcc=$(command -v "${NVCC:-nvcc}") || fail "nvcc not found: install the CUDA toolkit, or set NVCC"
nvcc=$(realpath --no-symlinks "$nvcc")
cd "$(dirname "$0")"

# The linker needs the toolkit's static runtime, which each distribution keeps in one of these.
toolkit=$(dirname "$(dirname "$nvcc")")
export LIBRARY_PATH=$toolkit/lib64:$toolkit/targets/$(uname -m)-linux/lib${LIBRARY_PATH:+:$LIBRARY_PATH}
export NVCC=$nvcc

# The vendor's build script has a fixed list of architectures, so a stand-in for nvcc replaces it.
if [[ -n $arch ]]; then
  NVCC=$PWD/target/sm_$arch/nvcc
  mkdir -p "$(dirname "$NVCC")"
  cat >"$NVCC" <<SCRIPT
#!/usr/bin/env bash
kept=()
for argument; do
  [[ \$argument == -gencode || \$argument == arch=compute_* ]] || kept+=("\$argument")
done
exec $(printf %q "$nvcc") -gencode arch=compute_$arch,code=sm_$arch "\${kept[@]}"
SCRIPT
  chmod +x "$NVCC"
fi

cargo build --release --locked
