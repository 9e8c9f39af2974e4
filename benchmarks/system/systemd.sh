#!/bin/bash
# The installer and the unit under real systemd: sudo bash benchmarks/system/systemd.sh FOLDER
# shellcheck source=benchmarks/system/roots.sh
source "$(dirname "$0")/roots.sh"

trial() {
    unit() { systemctl show papscreen --value --property "$1"; }
    await() { for _ in {1..120}; do eval "$1" && return; sleep 1; done; false; }

    await '[[ $(unit StatusText) == no?camera* ]]'
    echo "runs as $(unit User), with the status: $(unit StatusText)"
    systemd-analyze verify --recursive-errors=no papscreen.service
    systemd-analyze security --threshold=30 papscreen.service | tail -n 1

    kill -STOP "$(unit MainPID)"
    await '[[ $(unit NRestarts) == 1 && $(unit SubState) == running ]]'
    journalctl --unit papscreen --output cat | grep 'Watchdog timeout'

    systemctl stop papscreen
    [[ $(unit Result) == success ]]
    echo "stopped cleanly on SIGTERM"

    papscreen calibrate --um-per-px 0.62
    before=$(papscreen card --pin; papscreen calibrate)
    bash /kit/systemd/install.sh
    [[ $(papscreen card --pin; papscreen calibrate) == "$before" && $(unit SubState) == running ]]
    grep -q 'Hill Clinic' /var/lib/papscreen/settings.toml
    echo "the upgrade kept the PIN, the calibration and the settings"
}

installed
booted "$work/device" "$(declare -f trial); trial"
