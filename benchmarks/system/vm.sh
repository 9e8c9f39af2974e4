#!/bin/bash
# Hot-plugs a FAT32 stick and cuts the power, in a VM: sudo bash benchmarks/system/vm.sh FOLDER
# Also needs: apt-get install qemu-system-x86 dosfstools mtools. `python` has papscreen installed.
# shellcheck source=benchmarks/system/roots.sh
source "$(dirname "$0")/roots.sh"

installed
if [[ ! -e $work/vm/initrd.img ]]; then
    rm -rf "$work/vm"
    cp -a "$work/device" "$work/vm"
    online "$work/vm" bash -c \
        'apt-get -qq update && apt-get -qq install --no-install-recommends linux-image-amd64' >/dev/null
fi
cp "$checkout/benchmarks/system/guest.py" "$work/vm/"
cat >"$work/vm/etc/systemd/system/trial.service" <<'UNIT'
[Unit]
Wants=multi-user.target
After=papscreen.service

[Service]
User=papscreen
ExecStart=/opt/papscreen/current/bin/python -u /guest.py
UNIT
cd "$checkout"
python -m benchmarks.system.host "$work"
