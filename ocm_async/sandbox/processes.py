"""Child processes that never outlive us."""

import ctypes
import random
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from ocm_async.kube.errors import Failure

_PR_SET_PDEATHSIG = 1
# Below the ports that the kernel hands to outgoing connections, so that a restart finds its own.
_PORTS = range(20000, 32000)


class Exited(Failure):
    pass


class Process:
    """Use it as a context manager. Its output goes to `log`."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, environ: Mapping[str, str] | None = None
    ) -> None:
        self.log = log
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
        with log.open("ab") as output:
            self.child = subprocess.Popen(
                command,
                env=environ,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # Ctrl-C reaches us alone, and we stop things in order
                preexec_fn=(lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)) if prctl else None,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()

    def check(self) -> None:
        if (status := self.child.poll()) is not None:
            ending = self.log.read_text(errors="replace").strip().splitlines()[-3:]
            raise Exited(f"{self.log.stem} exited with status {status}: {' | '.join(ending)}")


def free_port() -> int:
    while True:
        port = random.SystemRandom().choice(_PORTS)  # not the shared generator, which tests seed
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
