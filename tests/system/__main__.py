"""`make test-system`: runs scenario.py under a real systemd, in an emulated machine that has no network."""

import os
import shutil
import subprocess
import sys

from tests.system import image
from tests.system.scenario import ALL_PASSED

QEMU = "qemu-system-x86_64"
# NumPy crashes on QEMU's "max" processor.
MACHINE = "-accel tcg -cpu Nehalem -smp 2 -m 2048 -nic none -display none -serial stdio -no-reboot"
BOOT = "root=/dev/vda rw quiet console=ttyS0 panic=-1 systemd.wants=scenario.service systemd.getty_auto=no"


def main():
    if os.geteuid() or not (shutil.which(QEMU) and shutil.which("mmdebstrap")):
        sys.exit("Run this as root on x86-64, after: apt install mmdebstrap qemu-system-x86")
    disk, kernel, initrd = image.build()
    drive = f"file={disk},format=raw,if=virtio,cache=unsafe"
    command = [QEMU, *MACHINE.split(), "-drive", drive, "-kernel", kernel, "-initrd", initrd, "-append", BOOT]
    passed = False
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, errors="replace"
    ) as qemu:
        for line in qemu.stdout:
            print(line, end="", flush=True)
            passed |= ALL_PASSED in line
    disk.unlink()
    sys.exit(not passed)


main()
