#!/bin/bash
# Writes the hotspot's profile and the sign-in card. It runs at every boot, because a card that
# was cloned into another board gets a new name, password and PIN.
set -euo pipefail
umask 077

# Writes only what has changed: a power cut during a write can harm the boot partition.
update() {
    [[ -f $1 && $(<"$1") == "$2" ]] && return
    printf '%s\n' "$2" >"$1"
    sync "$1"
}

wifi=$(/usr/local/bin/papscreen card --wifi)
[[ $wifi =~ ^([a-z0-9-]+)\ ([a-z0-9]+)$ ]]
# pmf=1 turns protected frames off, and WPA3 with them. With either, phones fail to join a Pi.
mkdir -p /etc/NetworkManager/system-connections /boot/firmware
update /etc/NetworkManager/system-connections/papscreen.nmconnection "[connection]
id=papscreen
type=wifi
autoconnect-priority=100

[wifi]
mode=ap
band=bg
ssid=${BASH_REMATCH[1]}

[wifi-security]
key-mgmt=wpa-psk
proto=rsn
pairwise=ccmp
group=ccmp
pmf=1
psk=${BASH_REMATCH[2]}

[ipv4]
method=shared
address1=10.42.0.1/24

[ipv6]
method=disabled"

card=$(/usr/local/bin/papscreen card)
update /boot/firmware/papscreen-card.html "$card"
