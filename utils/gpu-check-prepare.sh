#!/usr/bin/env bash
# Usage: utils/gpu-check-prepare.sh [FOLDER]
# Builds the tools without the CPU backend, in build-gpu-check/, and gathers all that gpu-check.sh
# needs in FOLDER (default: build/gpu-check). Copy that to a machine with an NVIDIA GPU, whose glibc
# and libstdc++ are no older than this one's.
set -euo pipefail

programs=(gpu-bundle-check gpu-fft-check gpu-kernel-check model-compiler model-runner resnet-bench
  train-bench)
most_mebibytes=50

root=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
folder=$(realpath -m -- "${1:-$root/build/gpu-check}")
build=$root/build-gpu-check

if [[ -n $(ls -A "$folder" 2>/dev/null) && ! (-f $folder/gpu-check.sh && -d $folder/bin) ]]; then
  echo "error: $folder: is neither empty nor the result of an earlier run" >&2
  exit 1
fi

if [[ ! -f $build/build.ninja ]]; then
  # With the compilers of build/, ccache has most of the objects.
  compilers=()
  if [[ -f $root/build/CMakeCache.txt ]]; then
    mapfile -t compilers < <(sed -nE 's/^CMAKE_(C|CXX)_COMPILER:/-D&/p' "$root/build/CMakeCache.txt")
  fi
  # The programs look in ../lib. Unlike a RUNPATH, an RPATH also serves the libraries' own needs.
  cmake -S "$root" -B "$build" -G Ninja -DINGOT_CPU_BACKEND=OFF "${compilers[@]}" \
    -DCMAKE_BUILD_WITH_INSTALL_RPATH=ON -DCMAKE_INSTALL_RPATH="\$ORIGIN/../lib" \
    -DCMAKE_{EXE,SHARED}_LINKER_FLAGS=-Wl,--disable-new-dtags >&2
fi
cmake "$build" >/dev/null
if ninja -C "$build" -t query cudnn-baseline &>/dev/null; then
  programs+=(cudnn-baseline)
else
  echo "warning: without CUDA 13 and cuDNN 9 here, the check will lack its baseline" >&2
fi
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
  --target "${programs[@]}" >&2

mkdir -p "$folder"/{bin,lib}
cp "$root/utils/gpu-check.sh" "$folder"
for program in "${programs[@]}"; do
  strip -o "$folder/bin/$program" "$build/bin/$program"
done
ldd "${programs[@]/#/$build/bin/}" | sed -nE 's/^\s(\S+) => (.+) \(0x.*/\1 \2/p' | sort -u |
  while read -r name path; do
    case ${name%%.so*} in
      libc | libdl | libm | libpthread | librt | libgcc_s | libstdc++) ;;
      libcudart | libcudnn) ;; # They must match the rest of that machine's toolkit.
      *) strip -o "$folder/lib/$name" "$path" ;;
    esac
  done

mebibytes=$(du -s --apparent-size --block-size=1M "$folder" | cut -f1)
if ((mebibytes >= most_mebibytes)); then
  echo "error: $folder: has $mebibytes MiB, and must stay under $most_mebibytes" >&2
  exit 1
fi
echo "Gathered $mebibytes MiB in $folder. On the machine with the GPU, run its gpu-check.sh."
