#!/bin/bash
# Gathers all that install.sh needs into a folder, for devices with no network. Run it from a
# checkout, on a Pi that has a network and the same release of Pi OS as those devices.
set -euo pipefail

if (($# != 1 || EUID != 0)) || [[ -e $1 ]]; then
    echo "usage: sudo bash make-kit.sh NEW_FOLDER" >&2
    exit 2
fi
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=systemd/packages.sh
source "$here/packages.sh"
kit=$(mktemp -d -p /var/tmp)
trap 'rm -rf "$kit"' EXIT

apt-get -qq update
DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
    apt-utils python3-numpy python3-pip
mkdir -p "$kit/debs/partial"
# With an empty status file, apt also fetches what this Pi happens to have already.
# shellcheck disable=SC2046  # one word per package
apt-get -qq install --download-only --no-install-recommends -o Dir::State::status=/dev/null \
    -o "Dir::Cache::archives=$kit/debs" -o APT::Sandbox::User=root $(system_packages)
rm -r "$kit/debs/partial" "$kit/debs/lock"
(cd "$kit/debs" && apt-ftparchive packages . >Packages)

/usr/bin/python3 -m pip wheel --quiet --wheel-dir "$kit/wheels" "$(dirname "$here")" "$(numpy_pin)"
cp -r "$here" "$kit/systemd"
system_name >"$kit/system"
checksums=$(cd "$kit" && find . -type f -exec sha256sum {} +)
echo "$checksums" >"$kit/SHA256SUMS"
cp -r "$kit" "$1"
sync
echo "On each device: sudo bash $(basename "$1")/systemd/install.sh --country XX"
