"""Hosts on one machine: each has its own address, processes and folders, and they share a switch that leads nowhere.

Nothing is named outside the namespaces, and each ends when its first process loses its input. So they go with the test,
even if that is killed.
"""

import ctypes
import json
import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from tests import support
from tests.servers import running

_UNSHARE = "unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc"
_NO_IPV6 = "for all in /proc/sys/net/ipv6/conf/*/disable_ipv6; do [ ! -e $all ] || echo 1 >$all; done"
_BOOT = """
hostname "$1"
mount --bind "$2/disks/$1" "$2/disk"
mount -t tmpfs none "$2/disks"
mount --bind "$2/hosts" /etc/hosts
mount --bind "$2/resolv.conf" /etc/resolv.conf
ip link set lo up
"""


def are_possible():
    trial = "ip link add switch type bridge && ip link add one type veth peer name other"
    return all(map(shutil.which, ("unshare", "nsenter", "ip", "ss"))) and not (
        subprocess.run([*_UNSHARE, "sh", "-c", trial], capture_output=True).returncode
    )


class Namespaces(ExitStack):
    def __init__(self, script, *arguments):
        super().__init__()
        command = [*_UNSHARE, "sh", "-ec", f"{_NO_IPV6}\n{script}\necho\nread _", "sh", *arguments]
        holder = self.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self._holder = holder
        assert holder.stdout.readline(), "the namespaces could not be set up"
        [first] = psutil.Process(holder.pid).children()
        self.pid = first.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--pid", "--uts", "--ipc"]

    def __exit__(self, *error):
        """The processes go while their parents are there to reap them, or else the namespace would linger."""
        self._holder.stdin.close()
        self._holder.wait()
        return super().__exit__(*error)

    def ask(self, command):
        return subprocess.run([*self.enter, *command.split()], stdout=subprocess.PIPE, text=True, check=True).stdout


class Network(ExitStack):
    def __init__(self, folder, names):
        super().__init__()
        self.folder = folder
        self.addresses = {name: f"192.0.2.{number}" for number, name in enumerate(names, 1)}
        lines = ["127.0.0.1 localhost", *(f"{address} {name}" for name, address in self.addresses.items())]
        support.write(folder / "hosts", "\n".join(lines) + "\n")
        support.write(folder / "resolv.conf", "nameserver 127.0.0.1\n")
        (folder / "disk").mkdir()
        self.switch = self.enter_context(Namespaces("ip link add switch up type bridge"))

    def boot(self, name):
        return self.enter_context(Host(self, name))


class Host(Namespaces):
    def __init__(self, network, name):
        self.name, self.address, self._network = name, network.addresses[name], network
        self.disk = network.folder / "disks" / name
        """Where the test finds the host's folder. The host itself sees no other's."""
        self.disk.mkdir(parents=True)
        super().__init__(_BOOT, name, network.folder)
        self.callback(shutil.rmtree, self.disk, ignore_errors=True)
        # While this is open, the next namespace can't get the same number, as it might in one boot of one machine.
        network.enter_context(open(f"/proc/{self.pid}/ns/pid"))  # noqa: SIM115
        card = f"eth0 address 02:00:00:00:00:{self.address.rpartition('.')[2].zfill(2)} netns {self.pid}"
        link = f"ip link add {name} up master switch type veth peer name {card}"
        subprocess.run(["nsenter", f"--target={network.switch.pid}", "--net", *link.split()], check=True)
        self.ask(f"ip address add {self.address}/24 dev eth0")
        self.ask("ip link set eth0 up")

    def start(self, *command, **env):
        home = str(self._network.folder / "disk")
        folders = {"HOME": home, "TMPDIR": home, "PREFECT_HOME": f"{home}/prefect", "VERITOK_CACHE": f"{home}/cache"}
        command = [*self.enter, "env", f"--chdir={home}", *map(str, command)]
        return self.enter_context(running(command, self._network.folder / "logs" / self.name, folders | env))

    @property
    def log(self):
        return (self._network.folder / "logs" / self.name / "log").read_text()

    def unplug(self):
        """Its link stays up, and the packets in both directions vanish."""
        self._network.switch.ask(f"ip link set {self.name} nomaster")

    def plug_in(self):
        self._network.switch.ask(f"ip link set {self.name} master switch")

    def lose_power(self):
        self._network.switch.ask(f"ip link delete {self.name}")  # first, so that no connection is closed
        self.close()

    def bytes_moved(self):
        [link] = json.loads(self.ask("ip -json -statistics link show eth0"))
        return link["stats64"]["rx"]["bytes"] + link["stats64"]["tx"]["bytes"]

    def is_kept_waiting_by(self, other):
        """Whether it has sent that host something that has had no answer."""
        return any(int(line.split()[2]) for line in self.ask(f"ss -Htn dst {other.address}").splitlines())

    def strays(self):
        """Its attempts to reach anything but the hosts: another network, a name server, or a vacant address."""
        rows = [line.split() for line in Path(f"/proc/{self.pid}/net/snmp").read_text().splitlines()]
        counts = {
            names[0] + name: count
            for names, values in zip(rows[::2], rows[1::2], strict=True)
            for name, count in zip(names, values, strict=True)
        }
        sought = {entry["dst"] for entry in json.loads(self.ask("ip -json neighbour show nud all dev eth0"))}
        vacant = sought - {*self._network.addresses.values()}
        return [*vacant, *(name for name in ("Ip:OutNoRoutes", "Udp:NoPorts") if int(counts[name]))]

    @contextmanager
    def entered(self):
        """The connections that this thread makes are the host's."""
        libc = ctypes.CDLL(None, use_errno=True)
        with open("/proc/thread-self/ns/net") as before, open(f"/proc/{self.pid}/ns/net") as inside:
            assert libc.setns(inside.fileno(), 0) == 0, os.strerror(ctypes.get_errno())
            try:
                yield
            finally:
                assert libc.setns(before.fileno(), 0) == 0
