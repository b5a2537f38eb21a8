#!/bin/bash
# Usage: need.sh GROUP...
# Installs the packages of these groups that are missing, starting no service and no cluster.
# GCC and Node.js are newer than the distribution's, so they are only checked.
set -euo pipefail

OLDEST=15
NO_SERVICES=/usr/sbin/policy-rc.d
NO_CLUSTER=/etc/postgresql-common/createcluster.d/swr-tasks.conf

# "a|b" is the first that the distribution has; a final "|" means that none will do too, and the
# tests that need it are skipped. NN is PostgreSQL's major version.
packages_of() {
    case $1 in
    server) echo binutils libc6-dev make 'libcurl4-openssl-dev|libcurl4-gnutls-dev' libkrb5-dev libssl-dev \
        python3-psycopg postgresql-NN postgresql-server-dev-NN ;;
    test) echo python3-pytest python3-pytest-xdist python3-hypothesis python3-psutil \
        python3-httpbin python3-selenium openssl ca-certificates tzdata nginx pgbouncer \
        'postgresql-NN-plproxy|' 'postgresql-NN-repack|' 'promtool|prometheus' \
        'chromium|' 'chromium-driver|' 'chromium-sandbox|' python3-jwt python3-cryptography \
        python3-django python3-psycopg2 python3-flask-sqlalchemy ;;
    slow) echo postgresql-NN-cron ;;
    fuzz) echo clang-22 libclang-rt-22-dev ;;
    bench) echo nginx python3-matplotlib ;;
    lint) echo clang-format-22 clang-tidy-22 flake8 mypy shellcheck git ;;
    dist) echo git ;;
    deb) echo git unzip build-essential debhelper postgresql-server-dev-all ;;
    *) fail "unknown group $1" ;;
    esac
}

fail() {
    echo "$0: $*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

refresh_lists() {
    [ -n "${refreshed-}" ] || as_root apt-get update -qq || echo "Using the old package lists." >&2
    refreshed=yes
}

installed() {
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

# Usage: require NAME MAJOR COMMAND..., where the command prints the version.
require() {
    if ! [[ $("${@:3}" 2>/dev/null) =~ [0-9]+ && ${BASH_REMATCH[0]} -ge $2 ]]; then
        fail "this needs $1 $2 or later, as $3 on the PATH"
    fi
}

available() {
    [[ $(LC_ALL=C apt-cache policy "$1") =~ Candidate:\ [0-9] ]]
}

# Sets $major, which stays empty if PG_CONFIG names a PostgreSQL that is not the distribution's.
choose_major() {
    local bindir
    if bindir=$("${PG_CONFIG:-pg_config}" --bindir 2>/dev/null); then
        [[ $bindir =~ ^/usr/lib/postgresql/([0-9]+)/bin$ ]] || return 0
    else
        refresh_lists
        [[ $(apt-cache depends postgresql) =~ postgresql-([0-9]+) ]] || fail "no PostgreSQL package"
    fi
    major=${BASH_REMATCH[1]}
    [ "$major" -ge $OLDEST ] ||
        fail "found PostgreSQL $major, but swr needs $OLDEST or later (Debian 12, Ubuntu 24.04)"
}

# Adds one of the alternatives to $missing, unless one is installed.
consider() {
    local name names
    [[ $1 != *NN* || -n $major ]] || return 0
    IFS='|' read -ra names <<<"${1//NN/$major}"
    for name in "${names[@]}"; do
        ! installed "$name" || return 0
    done
    [[ $1 == *'|' ]] || refresh_lists
    for name in "${names[@]}"; do
        if available "$name"; then
            missing+=("$name")
            return
        fi
    done
    [[ $1 == *'|' ]] || fail "the distribution has no package ${names[*]}"
}

# Creates a file until this script ends, unless the administrator has one.
lend_file() {
    [ ! -e "$1" ] || return 0
    lent+=("$1")
    printf '%b\n' "$2" | as_root install -D -m 755 /dev/stdin "$1"
}

install_missing() {
    local name
    echo "Installing ${missing[*]}"
    refresh_lists
    lent=()
    trap 'as_root rm -f "${lent[@]}"' EXIT
    lend_file $NO_SERVICES '#!/bin/sh\nexit 101'
    lend_file $NO_CLUSTER 'create_main_cluster = false'
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends --no-remove "${missing[@]}" >/dev/null
    for name in "${missing[@]}"; do
        if [[ $name =~ ^(nginx|pgbouncer|prometheus)$ && -d /run/systemd/system ]]; then
            as_root systemctl disable --quiet "$name"
        fi
    done
}

for group; do
    case $group in
    server) require GCC 16 gcc -dumpversion ;;
    slow) require Node.js 26 node --version ;;
    esac
done

wanted=$(for group; do packages_of "$group"; done | tr ' ' '\n' | awk '!seen[$0]++')
if ! command -v apt-get >/dev/null; then
    echo "No apt-get here; assuming the equivalents of: ${wanted//$'\n'/ }" >&2
    exit 0
fi

missing=()
major=
[[ $wanted != *NN* ]] || choose_major
for package in $wanted; do
    consider "$package"
done
[ ${#missing[@]} = 0 ] || install_missing
