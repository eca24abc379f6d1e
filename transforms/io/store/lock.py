"""One run at a time on an output: `flock` on a local disk, a lease in object storage.

Beam's object stores offer no conditional write, but list their objects consistently. So a run writes its
lease and then looks for others: of two that do so at once, at least one sees the other and steps back.
"""

import fcntl
import json
import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from coterie.errors import CoterieError
from schemas.layout import LEASES, LOCK
from transforms.io.directory import Directory, LocalDirectory

LEASE_SECONDS = 120.0  # renewed by the waiting command
DETACHED_LEASE_SECONDS = 3600.0  # renewed by workers, between steps that may each take long
_ATTEMPTS = 6
_renewed_at: dict[str, float] = {}


@dataclass(frozen=True)
class Lock:
    directory: Directory
    detached: bool = False  # no command waits for the job, so its workers keep and release the lease
    holder: str = field(default_factory=lambda: uuid.uuid4().hex)
    process: tuple[str, int] = field(default_factory=lambda: (_get_machine_id(), os.getpid()))

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Hold the lock while this process lives and stays in the block."""
        if isinstance(self.directory, LocalDirectory):
            with self._flock():
                yield
            return
        self.claim()
        finished = threading.Event()
        heartbeat = threading.Thread(target=self._renew_until, args=[finished], daemon=True)
        heartbeat.start()
        try:
            yield
        finally:
            finished.set()
            heartbeat.join()
            self.release()

    def claim(self) -> None:
        """Take the lease, or make sure that it is still ours."""
        if isinstance(self.directory, LocalDirectory):
            return
        for attempt in range(_ATTEMPTS):
            self._write()
            leases = self.directory.list(LEASES)
            now = leases.pop(self._name)  # the storage's clock, the same for every machine
            live_leases = {
                name: written for name, written in leases.items() if self._is_live(name, now - written)
            }
            if not live_leases:
                self.directory.delete(leases)
                return
            self.release()
            time.sleep(random.uniform(0, 0.1 * (attempt + 1)))
        raise CoterieError(
            f"another run is writing to {self.directory.root}; if it has died, "
            f"wait for its lease to expire or delete {self.directory.get_path(min(live_leases))}"
        )

    def renew(self) -> None:
        """Cheap enough to call for every piece of work."""
        if isinstance(self.directory, LocalDirectory):
            return
        if time.monotonic() - _renewed_at.get(self.holder, -float("inf")) < self._seconds / 6:
            return
        _renewed_at[self.holder] = time.monotonic()
        # Cloud Storage allows one write a second to an object, and every worker comes here.
        written = self.directory.list(LEASES).get(self._name)
        if written is not None and abs(time.time() - written) > self._seconds / 12:
            self._write()

    def share(self) -> None:
        """Let workers `verify` the lock, which this process holds."""
        if isinstance(self.directory, LocalDirectory):
            Path(self.directory.get_path(LOCK)).write_text(self.holder)

    def verify(self) -> None:
        """Renew the lock before a write that no commit checks. Raises `CoterieError` if it has been lost."""
        if isinstance(self.directory, LocalDirectory):
            # Workers can outlive the process that has the `flock`.
            with suppress(FileNotFoundError):
                if self.directory.read(LOCK) == self.holder.encode():
                    return
        elif (written := self.directory.list(LEASES).get(self._name)) is not None:
            if time.time() - written > self._seconds / 2:
                return self.claim()  # another run may be about to take it for expired
            return self.renew()
        raise CoterieError(
            f"this job has lost its lock on {self.directory.root}, and writes no more; start it again"
        )

    def release(self) -> None:
        if not isinstance(self.directory, LocalDirectory):
            self.directory.delete([self._name])

    @property
    def _name(self) -> str:
        return f"{LEASES}/{self.holder}.json"

    @property
    def _seconds(self) -> float:
        return DETACHED_LEASE_SECONDS if self.detached else LEASE_SECONDS

    def _write(self) -> None:
        lease = {"seconds": self._seconds, "process": None if self.detached else self.process}
        self.directory.put(self._name, json.dumps(lease).encode())

    def _is_live(self, name: str, age: float) -> bool:
        try:
            lease = json.loads(self.directory.read(name))
        except OSError:  # it may just have been deleted
            if self.directory.exists(name):
                raise
            return False
        machine, pid = lease["process"] or (None, 0)
        return bool(age < lease["seconds"]) and (machine != _get_machine_id() or _is_running(pid))

    def _renew_until(self, finished: threading.Event) -> None:
        while not finished.wait(self._seconds / 6):
            with suppress(OSError):  # the next beat tries again, and the commit checks the lease
                self.renew()

    @contextmanager
    def _flock(self) -> Iterator[None]:
        path = Path(self.directory.get_path(LOCK))
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                current = os.path.samestat(path.stat(), os.fstat(file.fileno()))
            except BlockingIOError, FileNotFoundError:
                current = False
            if not current:
                raise CoterieError(f"another run is writing to {self.directory.root}")
            try:
                file.truncate(0)  # tells the workers of a killed stream that its lock is lost
                yield
            finally:
                path.unlink(missing_ok=True)


def _get_machine_id() -> str:
    """Names the space in which this process's id is valid: containers may share a host name."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{namespace.stat().st_ino if namespace.exists() else 0}"


def _is_running(pid: int) -> bool:
    try:
        with suppress(PermissionError):
            os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
