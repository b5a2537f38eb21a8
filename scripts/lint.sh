#!/bin/bash
# Usage: lint.sh [format|warnings|tidy|python|shell]...
set -uo pipefail
cd "$(dirname "$0")/.." || exit

pg_config=${PG_CONFIG:-pg_config}
read -ra cflags <<<"$("$pg_config" --cppflags)"
cflags+=(-std=gnu23 -Isrc -DSWR_VERSION='"lint"' -DSWR_LIBCURL='"lint"'
    -isystem "$("$pg_config" --includedir-server)" -isystem "$("$pg_config" --includedir)")

files() {
    git ls-files -z --cached --others --exclude-standard "$@"
}

# Runs a command for each of the extension's C files, with {} replaced by its name.
each_source() {
    files 'src/*.c' | xargs -0 -P "$(nproc)" -I {} "$@"
}

lint_format() {
    files '*.[ch]' | xargs -0 -r clang-format-22 --dry-run --Werror
}

lint_warnings() {
    each_source gcc -O2 -fno-strict-aliasing -fwrapv -Wall -Wextra -Werror -Wshadow -Wvla \
        -Wdeclaration-after-statement -Wmissing-prototypes -Wformat-security \
        "${cflags[@]}" -S -o /dev/null {}
}

lint_tidy() {
    each_source clang-tidy-22 --quiet {} -- -fno-caret-diagnostics "${cflags[@]}"
}

lint_python() {
    local folder status=0
    /usr/bin/python3 -m flake8 || status=1
    # One run for each folder of programs, since their modules' names may repeat.
    for folder in test/harness scripts examples/*; do
        if compgen -G "$folder/*.py" >/dev/null; then
            /usr/bin/python3 -m mypy --no-error-summary "$folder" || status=1
        fi
    done
    return $status
}

lint_shell() {
    files '*.sh' .ci/run | xargs -0 shellcheck
}

[ $# -gt 0 ] || set -- format warnings tidy python shell
failed=()
for part; do
    echo "== lint: $part"
    "lint_$part" || failed+=("$part")
done
if [ ${#failed[@]} -gt 0 ]; then
    echo "lint failed: ${failed[*]}" >&2
    exit 1
fi
