# shellcheck shell=bash
# Debian systems that stand in for Pi OS. Each is built once in $work, and copied for every run.
# SUITE=trixie takes that release in place of Bookworm; give each a folder of its own.
# Needs root, and: apt-get install mmdebstrap systemd-container
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(realpath "${1:?give a folder to work in, with 6 GB free}")
mkdir -p "$work"
suite=${SUITE:-bookworm}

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

# make_kit NAME: runs the make-kit.sh of $checkout on a fresh system, and keeps it as $work/NAME.
make_kit() {
    bootstrap "$suite" "$suite" --variant=apt --include=systemd-sysv,dbus,python3,ca-certificates
    [[ -d $work/$1 ]] && return
    [[ -d $work/builder ]] || cp -a "$work/$suite" "$work/builder"
    copy_checkout "$work/builder/src"
    online "$work/builder" bash /src/systemd/make-kit.sh /kit
    mv "$work/builder/kit" "$work/$1"
}

# installed: builds $work/device, a system with papscreen installed from a kit, offline.
installed() {
    [[ -d $work/device ]] && return
    make_kit kit
    rm -rf "$work/device.part"
    cp -a "$work/$suite" "$work/device.part"
    booted "$work/device.part" 'bash /kit/systemd/install.sh --country KE --site "Hill Clinic"'
    mv "$work/device.part" "$work/device"
}

# booted ROOT SCRIPT: boots it under its own systemd, with no network, and runs the script.
booted() {
    printf 'set -euo pipefail\n%s\ntouch /passed\n' "$2" >"$1/trial.sh"
    rm -f "$1/passed"
    cat >"$1/etc/systemd/system/trial.service" <<'UNIT'
[Unit]
Wants=multi-user.target
After=multi-user.target
SuccessAction=poweroff
FailureAction=poweroff

[Service]
Type=oneshot
ExecStart=/bin/bash /trial.sh
StandardOutput=truncate:/trial.log
UNIT
    systemd-nspawn --quiet -b -D "$1" --register=no --keep-unit --private-network --console=pipe \
        --bind-ro="$work/kit:/kit" systemd.unit=trial.service >"$1.console" 2>&1
    tail -n 20 "$1/trial.log"
    [[ -f $1/passed ]]
}
