#!/bin/bash
# Sets a device up, or upgrades it and keeps its data. Runs from a checkout, or with no network
# from a kit that make-kit.sh wrote.
set -euo pipefail
umask 022

usage="usage: sudo bash install.sh --country XX [--site NAME] [--language en|fr] [--trust KEY]...
  --country  two letters; decides which Wi-Fi channels are legal. Needed the first time.
  --site     the clinic's name, as on reports and in model updates
  --trust    a public key from \`papscreen-lab sign\`, whose model updates are accepted"
here=$(cd "$(dirname "$0")" && pwd)
home=/opt/papscreen
country_file=/etc/modprobe.d/papscreen-wifi.conf
# shellcheck source=systemd/packages.sh
source "$here/packages.sh"

refuse() {
    echo "$1" >&2
    exit 2
}

read_options() {
    country="" settings=()
    while (($#)); do
        [[ $1 == --help ]] && echo "$usage" && exit
        (($# >= 2)) || refuse "$usage"
        case $1 in
        --country) country=${2^^} ;;
        --site | --language | --trust) settings+=("$1" "$2") ;;
        *) refuse "$usage" ;;
        esac
        shift 2
    done
    [[ $country =~ ^[A-Z]{2}$ || (-z $country && -f $country_file) ]] || refuse "$usage"
    ((EUID == 0)) || refuse "run this with sudo"
    [[ $(dpkg --print-architecture) == *64 ]] || refuse "papscreen needs the 64-bit Pi OS"
    grep -qE '^VERSION_CODENAME=(bookworm|trixie)$' /etc/os-release ||
        refuse "papscreen needs Pi OS Bookworm or Trixie"
}

# A stick is unmounted when idle, and may be pulled: work from a checked copy.
copy_kit() {
    cp -r "$here/../." "$scratch"
    (cd "$scratch" && sha256sum --check --quiet SHA256SUMS) || refuse "the kit is damaged"
    [[ $(<"$scratch/system") == "$(system_name)" ]] ||
        refuse "this kit is for $(<"$scratch/system"), not for $(system_name)"
    here=$scratch/systemd
    mkdir -p "$scratch/lists/partial"
    echo "deb [trusted=yes] file:$scratch/debs ./" >"$scratch/sources.list"
    apt_options=(-o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$scratch/lists" -o APT::Sandbox::User=root)
    pip_options=(--no-index --find-links "$scratch/wheels" papscreen)
}

install_packages() {
    apt-get "${apt_options[@]}" -qq update
    # shellcheck disable=SC2046  # one word per package
    DEBIAN_FRONTEND=noninteractive apt-get "${apt_options[@]}" -qq install --no-upgrade \
        --no-install-recommends $(system_packages "${apt_options[@]}")
    for group in gpio input; do groupadd --system --force "$group"; done
    id papscreen &>/dev/null ||
        useradd --system --home-dir /var/lib/papscreen --shell /usr/sbin/nologin papscreen
    usermod --append --groups video,gpio,input papscreen
    install -d -o papscreen -g papscreen -m 700 /var/lib/papscreen
    install -d /media/papscreen "$home"
}

# The new release is built and tried beside the old one, which goes on running if that fails.
install_program() {
    unproven=$(mktemp -d "$home/release-XXXXXX")
    chmod 755 "$unproven"
    /usr/bin/python3 -m venv --system-site-packages "$unproven"
    "$unproven/bin/pip" install --quiet --no-cache-dir "${pip_options[@]}" "$(numpy_pin)"
    "$unproven/bin/python" -I -c 'import edge_app.service.running; edge_app.Screener.load()'
    setpriv --reuid papscreen --regid papscreen --init-groups \
        "$unproven/bin/papscreen" configure --data-dir /var/lib/papscreen "${settings[@]}"
    sync --file-system "$unproven"
    ln -sfn "$unproven" "$home/next"
    mv -T "$home/next" "$home/current"
    unproven=""
}

install_units() {
    install -m 755 "$here/papscreen" /usr/local/bin/
    install -m 755 "$here/hotspot.sh" "$home/"
    install -m 644 "$here"/*.service /etc/systemd/system/
    install -m 644 "$here/90-papscreen.rules" /etc/udev/rules.d/
    install -m 644 "$here/50-papscreen.polkit.rules" /etc/polkit-1/rules.d/
    install -D -m 644 "$here/timesyncd.conf" \
        /etc/systemd/system/systemd-timesyncd.service.d/papscreen.conf
    systemctl daemon-reload
    systemctl enable --quiet papscreen-hotspot.service papscreen.service
}

set_country() {
    mkdir -p "$(dirname "$country_file")"
    echo "options cfg80211 ieee80211_regdom=$country" >"$country_file"
    # Pi OS keeps the radio blocked until this has run.
    if command -v raspi-config >/dev/null; then raspi-config nonint do_wifi_country "$country"; fi
}

read_options "$@"
scratch=$(mktemp -d -p /var/tmp) unproven=""
trap 'rm -rf "$scratch" "$unproven"' EXIT
apt_options=() pip_options=("$(dirname "$here")")
if [[ -d $here/../wheels ]]; then copy_kit; fi
cd /
install_packages
install_program
install_units
if [[ -n $country ]]; then set_country; fi
# The hotspot's unit opens the database, which is migrated only once the old release has let go.
systemctl stop papscreen.service
systemctl restart papscreen-hotspot.service papscreen.service
find "$home" -maxdepth 1 -name 'release-*' ! -samefile "$home/current/" -exec rm -rf {} +
sync
echo "Installed. Print /boot/firmware/papscreen-card.html, and reboot to start the hotspot."
