"""Builds the test machine's disk: Debian 12, Mosquitto, the released gateway installed, and this checkout.

Emulation is some twenty times slower than the host, so the libraries are installed and the kernels compiled
here, in a chroot. The root is kept in the user's cache between runs.
"""

import os
import shutil
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
WORK = Path.home() / ".cache" / "dss-gateway" / "system"
ROOT = WORK / "root"
RELEASED = "20d705f"
PYTHON_VERSION = "3.11"
PACKAGES = (
    "systemd-sysv,udev,dbus,procps,tzdata,linux-image-cloud-amd64,mosquitto,mosquitto-clients,python3-venv"
)
INSTALLED_PACKAGE = ROOT / f"opt/gateway/lib/python{PYTHON_VERSION}/site-packages/gateway"
# Kernels compiled on the host must run on the emulated processor.
ANY_PROCESSOR = "NUMBA_CPU_NAME=generic"

FILES = {
    "etc/pip.conf": "[global]\nno-index = true\nfind-links = /wheels\ndisable-pip-version-check = true\n",
    "etc/hosts": "127.0.0.1 localhost\n",
    "etc/systemd/system.conf.d/test.conf": f"[Manager]\nDefaultEnvironment={ANY_PROCESSOR}\n",
    "etc/systemd/system/scenario.service": """[Unit]
After=multi-user.target
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
ExecStart=/usr/bin/python3 -u /checkout/tests/system/scenario.py
Environment=PATH=/prepared/bin:/usr/local/bin:/usr/sbin:/usr/bin
StandardOutput=file:/dev/ttyS0
""",
    # The installer compiles through runuser. This lets it find the kernels ready.
    "prepared/bin/runuser": """#!/bin/sh
cp -r /prepared/kernels/. /var/cache/gateway && chown -R gateway: /var/cache/gateway
exec /usr/sbin/runuser "$@"
""",
    "prepared/chroot/systemctl": "#!/bin/sh\n",
}


def run(*command):
    subprocess.run(command, check=True)


def inside(*command):
    path = "PATH=/prepared/chroot:/usr/sbin:/usr/bin"
    run("chroot", ROOT, "env", "--ignore-environment", path, ANY_PROCESSOR, *command)


def build():
    """Return the disk, the Linux kernel and its initial RAM disk."""
    packages = ROOT / "packages"
    if not packages.exists() or packages.read_text() != PACKAGES:
        WORK.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(ROOT, ignore_errors=True)
        run("mmdebstrap", "--quiet", "--variant=minbase", f"--include={PACKAGES}", "bookworm", ROOT)
        packages.write_text(PACKAGES)
    for name, text in FILES.items():
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).write_text(text)
        (ROOT / name).chmod(0o755 if text.startswith("#!") else 0o644)
    _copy_checkout()
    _install_release_and_libraries()
    with _checkout_in_place():
        compiling = ["/opt/gateway/bin/python", "-m", "gateway.service.system.kernels"]
        inside("CACHE_DIRECTORY=/prepared/kernels", *compiling)
    disk = WORK / "disk"
    disk.unlink(missing_ok=True)
    run("mke2fs", "-q", "-t", "ext4", "-d", ROOT, disk, "6G")
    return disk, *(ROOT / os.readlink(ROOT / link) for link in ("vmlinuz", "initrd.img"))  # noqa: PTH115


def _copy_checkout():
    shutil.rmtree(ROOT / "checkout", ignore_errors=True)
    left_out = shutil.ignore_patterns(".*", "__pycache__", "docs", "benchmarks")
    shutil.copytree(CHECKOUT, ROOT / "checkout", ignore=left_out)


def _libraries(checkout):
    project = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    in_all = extras["all"][0].partition("[")[2].rstrip("]").split(",")
    return [*project["dependencies"], *(library for extra in in_all for library in extras[extra.strip()])]


def _download(*libraries):
    wanted = ["--only-binary=:all:", f"--python-version={PYTHON_VERSION}", "--dest", ROOT / "wheels"]
    run(sys.executable, "-m", "pip", "download", "--quiet", *wanted, "hatchling", *libraries)


def _install_release_and_libraries():
    release, installed = ROOT / "release", ROOT / "prepared/installed"
    if not installed.exists():
        release.mkdir(exist_ok=True)
        run("git", "-C", CHECKOUT, "archive", "--output", WORK / "release.tar", RELEASED)
        run("tar", "-xf", WORK / "release.tar", "-C", release)
        _download(*_libraries(release))
        (ROOT / "run/systemd/system").mkdir(parents=True, exist_ok=True)
        inside("/release/systemd/install.sh")
    libraries = _libraries(CHECKOUT)
    if not installed.exists() or installed.read_text().splitlines() != libraries:
        _download(*libraries)
        inside("/opt/gateway/bin/pip", "install", "--quiet", *libraries)
        installed.write_text("\n".join(libraries))


@contextmanager
def _checkout_in_place():
    """Numba's cache knows a kernel by the path of its file."""
    aside = INSTALLED_PACKAGE.with_name("released")
    if not aside.exists():
        INSTALLED_PACKAGE.rename(aside)
    try:
        shutil.copytree(CHECKOUT / "gateway", INSTALLED_PACKAGE, dirs_exist_ok=True)
        yield
    finally:
        shutil.rmtree(INSTALLED_PACKAGE)
        aside.rename(INSTALLED_PACKAGE)
