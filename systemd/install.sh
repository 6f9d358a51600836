#!/bin/sh
# Installs, upgrades or removes the gateway as a systemd service.
set -eu
umask 022

usage() {
    cat <<END
Usage: sudo $0 [--web | --no-web] [--remove] [--root DIRECTORY]

  --web             also serve the web page, from now on
  --no-web          stop serving the web page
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
web=
while [ $# -gt 0 ]; do
    case $1 in
        --remove) action=remove_service ;;
        --web) web=on ;;
        --no-web) web=off ;;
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
# In the order in which they stop, so that none starts another again.
all_units="gateway-web.service gateway.socket gateway.service"
snippet=$root/etc/mosquitto/conf.d/gateway.conf
command=$root/usr/local/bin/gateway

# Runs a command that changes the running system, unless --root was given.
live() {
    if [ -z "$root" ]; then "$@"; fi
}

installed_units() {
    for unit in $all_units; do
        if [ -e "$units/$unit" ]; then echo "$unit"; fi
    done
}

check_machine() {
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "The gateway needs Python 3.11 or later, as in Raspberry Pi OS 12 (Bookworm)."
    "$python" -c 'import sys; sys.exit(sys.maxsize < 2**32)' ||
        fail "The gateway needs a 64-bit system: Numba has no 32-bit build. Use the 64-bit Raspberry Pi OS."
    "$python" -c 'import ensurepip' 2>/dev/null ||
        fail "Python cannot make environments. Run: sudo apt install python3-venv"
}

# Comes first, so that a failed download leaves a running gateway as it was.
download_program() {
    echo "Installing the program in $program."
    wheels=$(mktemp -d)
    trap 'rm -rf "$wheels"' EXIT
    "$python" -m venv "$program"
    "$program/bin/python" -m pip wheel --quiet --wheel-dir "$wheels" "${here%/*}[all]"
}

install_program() {
    for unit in $(installed_units); do live systemctl stop "$unit"; done
    # Only the libraries that changed are replaced. The gateway always is: two checkouts may share a version.
    "$program/bin/python" -m pip install --quiet --no-deps --force-reinstall "$wheels"/dss_gateway-*.whl
    "$program/bin/python" -m pip install --quiet --no-deps "$wheels"/*.whl
    mkdir -p "${command%/*}"
    ln -sf /opt/gateway/bin/gateway "$command"
}

install_settings() {
    install -D -m 644 "$here/sysusers.conf" "$root/etc/sysusers.d/gateway.conf"
    live systemd-sysusers /etc/sysusers.d/gateway.conf
    mkdir -p "$settings"
    [ -e "$settings/config.toml" ] || install -m 640 "${here%/*}/config.example.toml" "$settings/config.toml"
    for secret in mqtt-password notify-urls home-assistant-token; do
        [ -e "$settings/$secret" ] || install -m 600 /dev/null "$settings/$secret"
    done
    live chgrp gateway "$settings/config.toml"
    for unit in $all_units; do install -D -m 644 -t "$units" "$here/$unit"; done
}

# Mosquitto reads its limits only when it starts, so a reload would not do.
install_snippet() {
    [ -d "${snippet%/*}" ] || return 0
    added=
    [ -e "$snippet" ] || { install -m 644 "$here/mosquitto.conf" "$snippet" && added=yes; }
    [ -z "$root" ] && systemctl is-active --quiet mosquitto.service || return 0
    started=$(TZ=UTC systemctl show -P ExecMainStartTimestamp mosquitto.service)
    [ "$(date --date="$started" +%s)" -le "$(stat --format=%Y "$snippet")" ] || return 0
    echo "Restarting Mosquitto, so that it keeps more messages for a gateway that is away."
    systemctl restart mosquitto.service && return 0
    [ -n "$added" ] || fail "Mosquitto did not start again. See: journalctl -u mosquitto"
    echo "Mosquitto did not start with $snippet, so that is removed again." >&2
    rm "$snippet"
    systemctl reset-failed mosquitto.service
    systemctl restart mosquitto.service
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

start_service() {
    systemctl daemon-reload
    systemctl enable --quiet gateway.socket gateway.service
    if ! systemctl start gateway.socket gateway.service; then
        fail "The gateway is installed, but cannot run. $(systemctl show -P StatusText gateway.service)"
    fi
    case $web in
        on) systemctl enable --quiet gateway-web.service ;;
        off) systemctl disable --quiet gateway-web.service ;;
    esac
    if systemctl is-enabled --quiet gateway-web.service; then
        systemctl start gateway-web.service
        echo "The web page is on. For its address, run: sudo journalctl -u gateway-web"
    fi
}

install_service() {
    check_machine
    download_program
    install_snippet
    install_program
    install_settings
    compile_kernels
    if [ "${SUDO_USER:-root}" != root ]; then live usermod --append --groups gateway "$SUDO_USER"; fi
    live start_service
    echo "Installed. The configuration is $settings/config.toml."
    [ -s "$settings/home-assistant-token" ] ||
        echo "To read Home Assistant, set its url there, and put a token in $settings/home-assistant-token."
    echo "Members of the group gateway can ask questions. Log in again, then try: gateway status"
}

remove_service() {
    for unit in $(installed_units); do live systemctl disable --quiet --now "$unit"; done
    for unit in $all_units; do rm -f "$units/$unit"; done
    rm -f "$command"
    rm -rf "$program" "$cache"
    # A snippet that the owner has edited is theirs.
    if cmp -s "$here/mosquitto.conf" "$snippet"; then rm "$snippet"; fi
    live systemctl daemon-reload
    echo "Removed. The configuration is still in $settings, and the data in $root/var/lib/gateway."
}

[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "This changes the system. Run: sudo $0"
[ -n "$root" ] || [ -d /run/systemd/system ] || fail "systemd is not running on this machine."
"$action"
