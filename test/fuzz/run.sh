#!/bin/bash
# Usage: run.sh [SECONDS]
# Fuzzes each parser of src/rules for so long. An input that breaks one is kept in build/fuzz.
set -euo pipefail
cd "$(dirname "$0")/../.."

seconds=${1:-60}
programs=$(mktemp -d)
trap 'rm -rf "$programs"' EXIT
mkdir -p build/fuzz

for target in id key template address host fields repair sqltext; do
    test/unit/compile.sh clang-22 -fsanitize=fuzzer -o "$programs/$target" test/fuzz/fuzz.c \
        "test/fuzz/$target.c" src/rules/*.c
    if ! "$programs/$target" -max_total_time="$seconds" -max_len=2048 -timeout=20 \
        -dict=test/fuzz/words.dict -artifact_prefix="build/fuzz/$target-" 2>"$programs/log"; then
        tail -n 60 "$programs/log"
        exit 1
    fi
    echo "$target: $(tail -n 1 "$programs/log")"
done
