"""Drives the VM that `vm.sh` prepares: plugs and pulls its stick, and cuts its power."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from random import Random
from threading import Thread

from edge_app.stick import layout as stick
from edge_app.stick.exchange import enrol
from edge_app.store import files
from edge_app.store.database import Store
from tests.device import wait_until
from tests.slides import slide_result

CUTS = 3


def sh(command):
    subprocess.run(command.split(), check=True, stdout=subprocess.DEVNULL)


class Machine:
    def __init__(self, process):
        self.console, self._plugs = [], 0
        self.reader = Thread(target=self._read, args=(process.stdout,))
        self.reader.start()

    def awaits(self, text):
        start = len(self.console)
        wait_until(lambda: any(text in line for line in self.console[start:]), timeout_s=400)

    def told(self, word):
        return set(re.findall(rf"{word} ([0-9a-f-]{{36}})", "".join(self.console)))

    def plug(self):
        self._plugs += 1
        self._monitor(f"drive_add 0 if=none,id=s{self._plugs},file=stick.img,format=raw")
        self._monitor(f"device_add usb-storage,id=u{self._plugs},drive=s{self._plugs},removable=on")
        self.awaits("Mounted media-papscreen")

    def pull(self):
        self._monitor(f"device_del u{self._plugs}")
        self.awaits("stick: absent")

    def _read(self, lines):
        with Path("console.log").open("w", buffering=1) as log:
            for line in lines:
                self.console.append(line)
                log.write(line)

    def _monitor(self, command):
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect("monitor")
            monitor.sendall(f"{command}\n".encode())
            time.sleep(0.3)


@contextmanager
def running(option):
    """Leaving it cuts the power. The processor has no AVX, in which QEMU 7.2 crashes NumPy."""
    command = (
        "qemu-system-x86_64 -accel tcg -cpu Westmere -m 1G -display none -nic none -serial stdio "
        "-kernel vm/vmlinuz -initrd vm/initrd.img -drive file=root.img,format=raw,if=virtio "
        "-device qemu-xhci -monitor unix:monitor,server,nowait -append"
    )
    options = "root=/dev/vda rw console=ttyS0 quiet systemd.journald.forward_to_console=1"
    options += " systemd.mask=papscreen-hotspot.service systemd.mask=NetworkManager.service"
    words = [*command.split(), f"{options} systemd.unit=trial.service {option}"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "errors": "replace"}
    with subprocess.Popen(words, **pipes) as process:
        machine = Machine(process)
        try:
            machine.awaits("checked")
            yield machine
        finally:
            process.kill()
            machine.reader.join()


def make_disks():
    for name in ("stick", "stick.img", "root.img"):
        sh(f"rm -rf {name}")
    store = Store(Path("vm/var/lib/papscreen"))
    enrol(store, Path("stick", stick.ROOT))
    store.close()
    Path("vm/result.bin").write_bytes(slide_result().to_bytes())
    sh("chown -R --reference=vm/var/lib/papscreen vm/var/lib/papscreen")
    sh("mke2fs -q -t ext4 -d vm root.img 3G")
    sh("mkfs.vfat -F 32 -C stick.img 300000")
    sh(f"mcopy -s -i stick.img stick/{stick.ROOT} ::")


def main():
    make_disks()
    random, finished = Random(0), set()
    for _ in range(CUTS):
        with running("store_slides") as machine:
            assert finished <= machine.told("whole")
            machine.awaits("finished")
            time.sleep(5)
            machine.plug()
            time.sleep(random.uniform(0, 8))
        finished |= machine.told("finished")
        print(f"power cut during an export, after {len(finished)} slides", flush=True)
    with running("") as machine:
        assert finished <= machine.told("whole")
        machine.plug()
        machine.pull()
        machine.plug()
        machine.awaits("stick: safe to remove")
        machine.pull()
    shutil.rmtree("stick")
    sh("mcopy -s -i stick.img :: stick")
    root = Path("stick", stick.ROOT)
    whole = {s.uuid for s in stick.read_stick(root) if files.is_whole(root / "slides" / s.uuid)}
    assert finished <= whole and files.is_whole(root)
    print(f"after an early pull and another try, all {len(finished)} are whole on the stick")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    main()
