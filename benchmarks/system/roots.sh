# shellcheck shell=bash
# Debian systems that stand in for Pi OS. Each is built once in $work, and copied for every run.
# Needs root, and: apt-get install mmdebstrap systemd-container
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(realpath "${1:?give a folder to work in, with 6 GB free}")
mkdir -p "$work"

# bootstrap NAME SUITE OPTION...
bootstrap() {
    local root=$work/$1
    [[ -d $root ]] && return
    rm -rf "$root.part"
    mmdebstrap --quiet --dpkgopt=force-unsafe-io "${@:3}" "$2" "$root.part"
    mv "$root.part" "$root"
}

# copy_checkout FOLDER: what a fresh clone would hold, with the changes that are not committed.
copy_checkout() {
    rm -rf "$1"
    mkdir -p "$1"
    git -C "$checkout" ls-files -z --cached --others --exclude-standard |
        tar -C "$checkout" --null --ignore-failed-read -T - -c | tar -C "$1" -x
}

# online ROOT COMMAND...: runs it in a system that is not booted, with this machine's network.
online() {
    systemd-nspawn --quiet -D "$1" --register=no --keep-unit --console=pipe \
        --resolv-conf=copy-host --bind-ro=/etc/hosts \
        --bind-ro=/etc/ssl/certs/ca-certificates.crt:/run/authorities.crt \
        --setenv=PIP_CERT=/run/authorities.crt --setenv=SYSTEMD_OFFLINE=1 "${@:2}"
}
