#!/bin/bash
# Usage: compile.sh COMPILER ARGUMENT...
# Builds a program from files of src/rules, under ASan and UBSan, with malloc behind palloc.
set -euo pipefail

pg_config=${PG_CONFIG:-pg_config}
"$@" -std=gnu23 -g -O1 -Wall -D_GNU_SOURCE -fsanitize=address,undefined,float-cast-overflow \
    -fno-sanitize-recover=all -I "$(dirname "$0")/../../src" \
    -isystem "$("$pg_config" --includedir-server)" -isystem "$("$pg_config" --includedir)" \
    -L "$("$pg_config" --pkglibdir)" -L "$("$pg_config" --libdir)" -lpgcommon -lpgport -lm
