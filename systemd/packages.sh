# shellcheck shell=bash
# What install.sh installs and make-kit.sh gathers.

# The arguments are options for apt.
system_packages() {
    echo python3-venv python3-numpy network-manager dnsmasq-base wpasupplicant polkitd udev \
        dosfstools exfatprogs
    # Only Pi OS has these. On plain Debian a USB camera works.
    if apt-cache "$@" show python3-picamera2 >/dev/null 2>&1; then
        echo python3-picamera2 python3-lgpio
    fi
}

# picamera2 is compiled against apt's NumPy, and fails to import if pip replaces that.
numpy_pin() {
    /usr/bin/python3 -I -c 'import numpy; print(f"numpy=={numpy.__version__}")'
}

system_name() {
    echo "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release) $(dpkg --print-architecture)"
}
