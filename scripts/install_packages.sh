#!/usr/bin/env bash
# Installs whichever Debian packages of the named groups (build, test, hip, lint) are missing.
set -euo pipefail

declare -A groups=(
  [build]="g++ cmake ninja-build pkg-config clang-19 llvm-19-dev liblld-19-dev libpolly-19-dev zlib1g-dev libzstd-dev libfmt-dev libcli11-dev
    nlohmann-json3-dev libzip-dev libprotobuf-dev protobuf-compiler libleveldb-dev libsnappy-dev libisal-dev
    libflatbuffers-dev flatbuffers-compiler libyaml-cpp-dev libpugixml-dev libxxhash-dev graphviz"
  [test]="libgtest-dev libgmock-dev python3-venv python3-dev dpkg-dev file binutils time qemu-user libclang-rt-19-dev lld lld-19 clang-22 llvm-22-dev
    chromium chromium-driver fonts-dejavu-core"
  [hip]="hipcc libamdhip64-dev"
  [lint]="clang-format-19 clang-tidy-22"
)

missing=()
for group in "$@"; do
  for package in ${groups[$group]}; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
done
((${#missing[@]})) || exit 0

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian. The build expects the equivalents of: ${missing[*]}" >&2
  exit 0
fi
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
