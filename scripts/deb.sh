#!/bin/bash
# Usage: deb.sh VERSION FOLDER
# Builds postgresql-NN-swr from the archive that dist.sh left in the folder.
set -euo pipefail

output=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
unset MAKEFLAGS MAKELEVEL PG_CONFIG

unzip -q "$output/swr-$1.0.zip" -d "$work"
cd "$work"/swr-*

cat >debian/changelog <<END
swr ($1-1) unstable; urgency=medium

  * Release $1.

 -- $(sed -n 's/^Maintainer: //p' debian/control.in)  $(date -R -r META.json)
END
pg_buildext updatecontrol
# need.sh has seen to the dependencies, of which GCC need not come from a package.
dpkg-buildpackage --no-check-builddeps --build=binary --no-sign --jobs=auto

cp "$work"/*.deb "$output"
ls "$output"/*.deb
