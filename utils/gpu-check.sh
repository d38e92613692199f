#!/usr/bin/env bash
# Usage: gpu-check.sh [-backend=CUDA|OpenCL] [-output=FOLDER] [-cache-dir=FOLDER] [-rounds=N]
#                     [SECTION...]
# Checks the GPU backend against the Interpreter, and times it beside cuDNN. It runs from the folder
# that gpu-check-prepare.sh gathers, and exits with 1 if a check fails. The sections (default: all):
#   kernels    every family of kernels, on small graphs
#   networks   ResNet50 and ResNeXt101 at each precision
#   batches    ResNet50 at batch 256, as it is timed
#   bundle     a GPU bundle
#   training   three steps' losses in fp32 and bf16, and on CUDA ResNet50's images/s
#   fft        Fourier transforms, and the times of large ones beside that of a copy
#   speed      the timings, which need CUDA
# -output keeps each command's log.
set -euo pipefail

here=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")" && pwd)
most_seconds=590

die() {
  echo "error: $*" >&2
  exit 1
}

backend=CUDA output='' cache='' rounds=3 sections=()
for argument; do
  case $argument in
    -backend=CUDA | -backend=OpenCL) backend=${argument#*=} ;;
    -output=?*) output=${argument#*=} ;;
    -cache-dir=?*) cache=${argument#*=} ;;
    -rounds=[1-9]) rounds=${argument#*=} ;;
    kernels | networks | batches | bundle | training | fft | speed) sections+=("$argument") ;;
    *) die "unknown argument '$argument'; the top of $0 lists them" ;;
  esac
done
if ((${#sections[@]} == 0)); then
  sections=(kernels networks batches bundle training fft)
  [[ $backend != CUDA ]] || sections+=(speed)
fi
is_chosen() { [[ " ${sections[*]} " == *" $1 "* ]]; }
! is_chosen speed || [[ $backend == CUDA ]] || die "the section speed is for -backend=CUDA"
[[ -x $here/bin/model-runner ]] || die "run the copy that utils/gpu-check-prepare.sh gathers"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
output=${output:-$scratch}
mkdir -p "$output"
PATH=$here/bin:$PATH
on_gpu=(-backend="$backend" -cache-dir="${cache:-$scratch/cache}")

# NVRTC, cuDNN and cuBLASLt may be in the toolkit, or in pip's packages.
library_folders() {
  echo /usr/local/cuda/lib64
  ! command -v python3 >/dev/null || python3 -c '
import pathlib, sys
for folder in filter(None, sys.path):
    for libraries in sorted(pathlib.Path(folder).glob("nvidia/*/lib")):
        print(libraries)'
}
LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$(library_folders | paste -sd:)
export LD_LIBRARY_PATH

# Usage: logged NAME COMMAND...
# A warning is a failure too: it is how a device says that a kernel was wrong and stepped aside.
logged() {
  local name=$1 log=$output/$1.log status=0
  shift
  timeout --foreground -k 2 $((most_seconds > SECONDS ? most_seconds - SECONDS : 1)) "$@" \
    >"$log" 2>&1 || status=$?
  ((status != 0)) || grep -qE '^[WEF][0-9]{4,8} ' "$log" || return 0
  local cause="exit status $status"
  ((status != 0)) || cause="a warning"
  ((status != 124)) || cause="out of time"
  echo "$name" >>"$scratch/failures"
  printf 'FAILED %s: %s\n%s\n' "$name" "$cause" \
    "$(grep -vE '^(ok |I[0-9]{4,8} )' "$log" | tail -n 15 | cut -c -300 | sed 's/^/       /')"
  return 1
}

check() {
  local start=$SECONDS log=$output/$1.log
  logged "$@" || return 0
  printf 'ok     %-24s %3d s  %s\n' "$1" $((SECONDS - start)) \
    "$(grep -o 'relative error.*' "$log" || echo "$(grep -c '^ok ' "$log") cases")"
}

side_by_side() {
  while (($(jobs -rp | wc -l) >= $(nproc))); do wait -n || true; done
  "$@" &
}

resnet_bench=(resnet-bench "${on_gpu[@]}" -dumpDAG=false)
pipelined=(-batchSize=256 -replicationCount=3 -numRequesters=3)

# A process for each family, because a kernel that faults takes its process's context with it.
start_kernels() {
  local families family
  families=$(gpu-kernel-check -backend="$backend" -list)
  for family in $families; do
    side_by_side check "$family" gpu-kernel-check "${on_gpu[@]}" -families="$family"
  done
}

start_networks() {
  local model precision
  for model in resnext101 resnet50; do
    for precision in int8 fp32 fp16 bf16; do
      side_by_side check "$model-$precision" \
        "${resnet_bench[@]}" -model="$model" -precision="$precision" -numBatches=2 -verify
    done
  done
}

start_batches() {
  local precision
  for precision in int8 fp16; do
    side_by_side check "resnet50-$precision-256" "${resnet_bench[@]}" -model=resnet50 \
      -precision="$precision" "${pipelined[@]}" -gpu-kernels=generated -numBatches=6 -verify
  done
}

check_bundle() {
  local flags=("${on_gpu[@]}" -model=resnet50 -convert-to-fp16)
  logged bundle-compile model-compiler "${flags[@]}" -emit-bundle="$scratch/bundle" || return 0
  check bundle gpu-bundle-check "${flags[@]}" -bundle="$scratch/bundle"
}

start_bundle() { side_by_side check_bundle; }

losses_in() { tr -d ' \n' <"$output/$1.log" | grep -oE '"losses":\[[^]]*' | cut -d[ -f2; }

# Usage: check_training DTYPE TOLERANCE
check_training() {
  local name=training-$1 start=$SECONDS
  local tiny=(train-bench --model=resnet18 --image_size=64 --batch_size=8 --dtype="$1"
    --optimizer=sgd --learning_rate=0.001 --train_steps=3 --warmup_steps=0 -json)
  logged "$name-reference" "${tiny[@]}" -backend=Interpreter &
  logged "$name-run" "${tiny[@]}" "${on_gpu[@]}" || return 0
  wait $! || return 0
  # shellcheck disable=SC2016 # They are awk's.
  logged "$name" awk -v ours="$(losses_in "$name-run")" -v most="$2" \
    -v theirs="$(losses_in "$name-reference")" 'BEGIN {
      if (split(ours, x, ",") != 3 || split(theirs, y, ",") != 3) { print "no losses"; exit 1 }
      print "losses " ours ", and the Interpreter has " theirs
      for (i = 1; i <= 3; ++i) if (!((x[i] - y[i]) ^ 2 < (most * y[i]) ^ 2)) exit 1
    }' || return 0
  printf 'ok     %-24s %3d s  %s\n' "$name" $((SECONDS - start)) "$(<"$output/$name.log")"
}

start_training() {
  side_by_side check_training fp32 2e-3
  side_by_side check_training bf16 5e-2
}

time_training() {
  local dtype name
  for dtype in bf16 fp32; do
    name=training-speed-$dtype
    logged "$name" train-bench "${on_gpu[@]}" --model=resnet50 --batch_size=64 --dtype=$dtype \
      --train_steps=20 || continue
    echo "Training ResNet50 in $dtype at batch 64: $(grep -E '\+-' "$output/$name.log" | tail -n 1)"
  done
}

start_fft() {
  is_chosen kernels || side_by_side check fft gpu-kernel-check "${on_gpu[@]}" -families=fft
}

time_fft() {
  logged fft-speed gpu-fft-check "${on_gpu[@]}" || return 0
  cat "$output/fft-speed.log"
}

# The precision, the batch size, the key in the JSON, and its target.
cells=("fp16 1 p50 0.6" "fp16 256 images_per_second 25000" "int8 256 images_per_second 45000")
engines=(generated tuned cudnn)

# Usage: measure ENGINE PRECISION BATCH KEY ROUND
measure() {
  local name=speed-$1-$2-$3 command=("${resnet_bench[@]}" -model=resnet50 -duration=2)
  if (($3 > 1)); then command+=("${pipelined[@]}"); fi
  case $1 in
    generated) command+=(-gpu-kernels=generated) ;;
    tuned) command+=(-tune) ;;
    cudnn) command=(cudnn-baseline -batchSize="$3") ;;
  esac
  logged "$name-$5" "${command[@]}" -precision="$2" -json || return 0
  grep -oE "\"$4\": *[0-9.e+-]+" "$output/$name-$5.log" | sed -n '1s/.*: *//p' >>"$scratch/$name"
}

median() {
  touch "$1" # No figure gives 0.
  sort -g "$1" | awk '{ x[NR] = $1 } END { print (x[int((NR + 1) / 2)] + x[int(NR / 2) + 1]) / 2 }'
}

# Usage: print_row PRECISION BATCH KEY TARGET
print_row() {
  local engine figures=()
  for engine in "${engines[@]}"; do figures+=("$(median "$scratch/speed-$engine-$1-$2")"); done
  echo "$@" "${figures[@]}" | awk '
    function shown(x) { return x == 0 ? "failed" : sprintf($3 == "p50" ? "%.3f" : "%.0f", x) }
    function verdict(bar) {
      return $6 == 0 || bar == 0 ? "unknown" : ($3 == "p50" ? $6 <= bar : $6 >= bar) ? "yes" : "NO"
    }
    { printf "%-4s %5s %-9s %9s %9s %9s %9s  %-12s %s\n", $1, $2, $3 == "p50" ? "ms" : "images/s",
             shown($5), shown($6), shown($7), shown($4), verdict($4), verdict($7) }'
}

time_resnet() {
  local round cell engine precision batch key
  for ((round = 1; round <= rounds; ++round)); do
    for cell in "${cells[@]}"; do
      read -r precision batch key _ <<<"$cell"
      for engine in "${engines[@]}"; do measure "$engine" "$precision" "$batch" "$key" "$round"; done
    done
  done
  printf '\nResNet50, the median of %d alternating rounds. The targets are for an H100.\n' "$rounds"
  printf '%-4s %5s %-9s %9s %9s %9s %9s  %-12s %s\n' \
    '' batch '' generated tuned cuDNN target 'meets target' 'matches cuDNN'
  for cell in "${cells[@]}"; do
    # shellcheck disable=SC2086 # Its words are the arguments.
    print_row $cell
  done
}

devices=$(model-runner -list-devices | grep "^$backend ")
[[ ! $devices =~ ^$backend\ +none ]] || die "${devices#*none  }"
echo "$devices"

# The longest first.
for section in training batches networks bundle fft kernels; do
  if is_chosen "$section"; then "start_$section"; fi
done
wait
if is_chosen fft; then time_fft; fi
if is_chosen speed; then time_resnet; fi
if is_chosen training && [[ $backend == CUDA ]]; then time_training; fi

[[ ! -f $scratch/failures ]] ||
  die "after $SECONDS s, these checks failed: $(paste -sd' ' "$scratch/failures")"
echo "All checks passed in $SECONDS s."
