#!/bin/sh
# Installs, upgrades or removes the gateway as a systemd service.
set -eu
umask 022

usage() {
    cat <<END
Usage: sudo $0 [--remove] [--root DIRECTORY]

  --remove          remove the program and its units; keep the configuration, the data and the user
  --root DIRECTORY  put the files under DIRECTORY, and leave the running system alone
END
}

fail() {
    echo "$*" >&2
    exit 1
}

here=$(cd "$(dirname "$0")" && pwd)
action=install_service
root=
while [ $# -gt 0 ]; do
    case $1 in
        --remove) action=remove_service ;;
        --root)
            [ -n "${2:-}" ] || fail "--root needs a directory."
            mkdir -p "$2"
            root=$(cd "$2" && pwd)
            shift
            ;;
        -h | --help) usage && exit 0 ;;
        *) usage >&2 && exit 2 ;;
    esac
    shift
done

python=${PYTHON:-python3}
program=$root/opt/gateway
settings=$root/etc/gateway
cache=$root/var/cache/gateway
units=$root/etc/systemd/system
snippet=$root/etc/mosquitto/conf.d/gateway.conf
command=$root/usr/local/bin/gateway

# Runs a command that changes the running system, unless --root was given.
live() {
    if [ -z "$root" ]; then "$@"; fi
}

check_machine() {
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "The gateway needs Python 3.11 or later, as in Raspberry Pi OS 12 (Bookworm)."
    "$python" -c 'import sys; sys.exit(sys.maxsize < 2**32)' ||
        fail "The gateway needs a 64-bit system: Numba has no 32-bit build. Use the 64-bit Raspberry Pi OS."
    "$python" -c 'import ensurepip' 2>/dev/null ||
        fail "Python cannot make environments. Run: sudo apt install python3-venv"
}

install_program() {
    echo "Installing the program in $program."
    # Built first, so that a failed download leaves a running gateway as it was.
    wheels=$(mktemp -d)
    trap 'rm -rf "$wheels"' EXIT
    "$python" -m venv "$program"
    "$program/bin/python" -m pip wheel --quiet --wheel-dir "$wheels" "${here%/*}[all]"
    if [ -e "$units/gateway.service" ]; then live systemctl stop gateway.socket gateway.service; fi
    "$program/bin/python" -m pip install --quiet --no-deps --force-reinstall "$wheels"/*.whl
    mkdir -p "${command%/*}"
    ln -sf /opt/gateway/bin/gateway "$command"
}

install_settings() {
    install -D -m 644 "$here/sysusers.conf" "$root/etc/sysusers.d/gateway.conf"
    live systemd-sysusers /etc/sysusers.d/gateway.conf
    mkdir -p "$settings"
    [ -e "$settings/config.toml" ] || install -m 640 "${here%/*}/config.example.toml" "$settings/config.toml"
    [ -e "$settings/mqtt-password" ] || install -m 600 /dev/null "$settings/mqtt-password"
    live chgrp gateway "$settings/config.toml"
    install -D -m 644 -t "$units" "$here/gateway.service" "$here/gateway.socket"
    if [ -d "${snippet%/*}" ] && [ ! -e "$snippet" ]; then
        install -m 644 "$here/mosquitto.conf" "$snippet"
        live systemctl try-reload-or-restart mosquitto.service || echo "Restart Mosquitto to apply $snippet."
    fi
}

compile_kernels() {
    echo "Compiling the kernels. On a Raspberry Pi this may take several minutes."
    rm -rf "$cache"
    mkdir -p "${cache%/*}"
    mkdir -m 750 "$cache"
    live chown gateway:gateway "$cache"
    set -- env -u NUMBA_CACHE_DIR CACHE_DIRECTORY="$cache" "$program/bin/python" -m gateway.service.system.kernels
    [ -n "$root" ] || set -- runuser -u gateway -- "$@"
    (cd / && "$@")
}

install_service() {
    check_machine
    install_program
    install_settings
    compile_kernels
    live systemctl daemon-reload
    live systemctl enable --now gateway.socket gateway.service
    if [ "${SUDO_USER:-root}" != root ]; then live usermod --append --groups gateway "$SUDO_USER"; fi
    echo "Installed. The configuration is $settings/config.toml."
    echo "Members of the group gateway can ask questions. Log in again, then try: gateway status"
}

remove_service() {
    if [ -e "$units/gateway.service" ]; then live systemctl disable --now gateway.socket gateway.service; fi
    rm -f "$units/gateway.service" "$units/gateway.socket" "$command"
    rm -rf "$program" "$cache"
    # A snippet that the owner has edited is theirs.
    if cmp -s "$here/mosquitto.conf" "$snippet"; then rm "$snippet"; fi
    live systemctl daemon-reload
    echo "Removed. The configuration is still in $settings, and the data in $root/var/lib/gateway."
}

[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "This changes the system. Run: sudo $0"
[ -n "$root" ] || [ -d /run/systemd/system ] || fail "systemd is not running on this machine."
"$action"
