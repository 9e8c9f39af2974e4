#!/bin/bash
# Installs an earlier release, gives it slides, and upgrades it while it runs:
#   sudo bash benchmarks/system/upgrade.sh FOLDER EARLIER_CHECKOUT
# shellcheck source=benchmarks/system/roots.sh
source "$(dirname "$0")/roots.sh"

trial() {
    exec 2>&1
    data=/var/lib/papscreen
    unit() { systemctl show papscreen --value --property "$1"; }
    kept() { papscreen card --pin; papscreen card --wifi; (cd $data && sha256sum calibration/* slides/*/result.*); }

    bash /earlier-kit/systemd/install.sh --country KE --site "Hill Clinic" >/dev/null
    systemctl stop papscreen
    python3 -m zipfile -e /released.zip /tmp/released
    rm -f $data/papscreen.db* /tmp/released/device/settings.toml
    cp -r /tmp/released/device/. $data
    cp -r /tmp/released/stick /media/papscreen/sda1
    chown -R papscreen: $data /media/papscreen/sda1
    systemctl start papscreen
    before=$(kept)

    bash /kit/systemd/install.sh
    [[ $(kept) == "$before" && $(unit SubState) == running && $(unit NRestarts) == 0 ]]
    [[ $(find /opt/papscreen -maxdepth 1 -name 'release-*' | wc -l) == 1 ]]
    grep -q 'Hill Clinic' $data/settings.toml
    for _ in {1..60}; do grep -qs LSIL /media/papscreen/sda1/papscreen/slides/*/case.json && break; sleep 1; done
    grep -q LSIL /media/papscreen/sda1/papscreen/slides/*/case.json
    { papscreen doctor || true; } | grep -E '^ok +(bundle|database +1 slides)'
    echo "the upgrade kept the secrets, calibration, settings, slide, review and enrolled stick"
}

checkout=$(realpath "${2:?give a checkout of the earlier release}") make_kit earlier-kit
make_kit kit
rm -rf "$work/used"
cp -a "$work/$suite" "$work/used"
cp -r "$work/earlier-kit" "$work/used/"
cp "$checkout/tests/released/format-1.zip" "$work/used/released.zip"
booted "$work/used" "$(declare -f trial); trial"
