"""Leases keep `gc` apart from all who add to a store, whose new objects no ref names yet.

Any number of writers hold shared leases; `gc` holds the exclusive one. A lease is two keys: a grant, written once,
and a beat, rewritten while its holder lives. Two orders of steps make this safe with no lock:

- To take a lease, write the grant and then look for rivals. Of two who start together, at least one sees the other.
- To revoke a silent lease, delete its grant and then look at its beat again. To confirm one's own, write the beat
  and then look for the grant. So a holder that wakes up either is seen to live, or learns that it lost the lease.

Ages are measured by the store's clock alone, so machines needn't agree on the time.
"""

import logging
import os
import re
import secrets
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from platform import node
from typing import Literal

from veritok._util.retry import briefly
from veritok.errors import UnreachableError, VeritokError
from veritok.storage.backends import AbsentError, FullError
from veritok.storage.journal import now
from veritok.storage.records import Count, Record
from veritok.storage.store import Store

log = logging.getLogger(__name__)

LEASES = "leases"
BEAT_SECONDS = 30.0
EXPIRY_SECONDS = 300.0
TWIN_BEAT_SECONDS = 5.0
TWIN_SILENCE_SECONDS = 30.0
"""A twin that misses so many beats is passed over. Its lease stands, as two writers do no harm, and `gc` would."""

_POLL_SECONDS = 1.0
_MAX_GRANT_BYTES = 4096
_KEY = re.compile(rf"({LEASES}/(?:shared|exclusive)-[0-9a-f]{{32}})\.(?:json|beat)")


class BusyError(UnreachableError):
    """Another process holds a lease on the store, or has taken this one's away."""


class Grant(Record):
    """Who holds a lease, and for what."""

    kind: Literal["lease"] = "lease"
    format: Literal[1] = 1
    purpose: str
    host: str
    """Empty in a store that may be public, where the grant of a killed process stays behind."""
    pid: Count
    pid_space: str
    since: str

    @property
    def is_from_here(self) -> bool:
        """Whether its `pid` is one of this machine's."""
        return self.pid_space == _pid_space() and (self.host == node() if self.host else bool(self.pid_space))

    def __str__(self) -> str:
        return f"{self.purpose} (process {self.pid}{self.host and f' on {self.host}'}, since {self.since})"


class Lease:
    """One process's claim on a store. Take it with `shared_lease` or `exclusive_lease`."""

    def __init__(self, store: Store, kind: Literal["shared", "exclusive"], beat_seconds: float | None = None) -> None:
        self._beat_seconds = beat_seconds or BEAT_SECONDS
        self._store = store
        self._backend = store.backend
        self._stem = f"{LEASES}/{kind}-{secrets.token_hex(16)}"

    def confirm(self) -> None:
        """Raise unless the lease has been held without a break. It then holds for another `EXPIRY_SECONDS`."""
        self._beat()
        if not self._backend.exists(f"{self._stem}.json"):
            raise BusyError(
                f"the lease on {self._store} ran out while this process was paused or cut off, so `veritok gc` "
                "may have removed its work; run the command again"
            )

    @contextmanager
    def held(self, purpose: str, anonymous: bool = False) -> Iterator[None]:
        host = "" if anonymous else node()
        grant = Grant(purpose=purpose, host=host, pid=os.getpid(), pid_space=_pid_space(), since=now())
        try:
            self._backend.create(f"{self._stem}.json", grant.canonical())
        except FullError:  # an empty file takes no room, and `gc` must be able to make some
            self._backend.create(f"{self._stem}.json", b"")
        released = threading.Event()
        heart = threading.Thread(target=self._beat_until, args=(released,), name="lease", daemon=True)
        heart.start()
        try:
            yield
        finally:
            released.set()
            heart.join()
            with suppress(UnreachableError), briefly():  # then it expires
                self._backend.delete(f"{self._stem}.beat")
                self._backend.delete(f"{self._stem}.json")

    def rivals(self) -> dict[str, str]:
        """The other live leases, each with a description of its holder. Dead ones are revoked on the way."""
        seen = self._last_seen()
        present = seen.pop(self._stem, 0.0)
        dead = {stem: moment for stem, moment in seen.items() if moment < present - EXPIRY_SECONDS or self._ended(stem)}
        for stem, moment in dead.items():
            self._backend.delete(f"{stem}.json")
            if self._last_seen().get(stem, moment) <= moment:
                self._backend.delete(f"{stem}.beat")
                del seen[stem]
        if not seen:
            with suppress(UnreachableError), briefly():  # tidying needs rights that writing doesn't
                self._backend.sweep(before=present)
        return {stem: self._describe(stem) for stem in seen}

    def elder_twin(self) -> str | None:
        """The holder of a lease that has the same purpose, was taken before this one, and is seen to beat.

        One that died with its machine would otherwise stand in the way until its lease ran out.
        """
        grants = {stem: grant for stem in [self._stem, *self.rivals()] if (grant := self._grant(stem))}
        if not (own := grants.get(self._stem)):
            return None
        twins = {stem: grant for stem, grant in grants.items() if grant.purpose == own.purpose}
        elders = {stem for stem, grant in twins.items() if (grant.since, stem) < (own.since, self._stem)}
        first, deadline = self._last_seen(), time.monotonic() + TWIN_SILENCE_SECONDS
        while elders and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            seen = self._last_seen()
            elders &= seen.keys()
            if beating := [stem for stem in elders if seen[stem] > first.get(stem, 0)]:
                return str(twins[beating[0]])
        return None

    def _last_seen(self) -> dict[str, float]:
        seen: dict[str, float] = {}
        for listed in self._backend.list(LEASES):
            if match := _KEY.fullmatch(listed.key):
                seen[match[1]] = max(seen.get(match[1], 0.0), listed.modified)
        return seen

    def _ended(self, stem: str) -> bool:
        """Whether the holder was a process of this machine that is gone. Then there is no need to wait for expiry."""
        grant = self._grant(stem)
        if grant is None or not grant.is_from_here or sys.platform == "win32":
            return False
        try:
            os.kill(grant.pid, 0)
        except (OSError, OverflowError) as error:
            return isinstance(error, ProcessLookupError)
        return False

    def _describe(self, stem: str) -> str:
        return str(self._grant(stem) or stem)

    def _grant(self, stem: str) -> Grant | None:
        with suppress(AbsentError):
            data = self._backend.read(f"{stem}.json", 0, _MAX_GRANT_BYTES)
            with suppress(VeritokError):
                return Grant.parse(data, stem)
        return None

    def _beat(self) -> None:
        self._backend.write(f"{self._stem}.beat", [])

    def _beat_until(self, released: threading.Event) -> None:
        while not released.wait(self._beat_seconds):
            with suppress(UnreachableError), briefly():  # `confirm` finds out whether it mattered
                self._beat()


@contextmanager
def shared_lease(store: Store, purpose: str, *, anonymous: bool = False, has_twins: bool = False) -> Iterator[Lease]:
    """Hold off `gc`, after waiting for one that is running. Call `confirm` just before moving a ref."""
    lease = Lease(store, "shared", TWIN_BEAT_SECONDS if has_twins else None)
    with lease.held(purpose, anonymous):
        if holder := _exclusive_holder(lease):
            log.info("waiting for %s to finish", holder)
            while _exclusive_holder(lease):
                time.sleep(_POLL_SECONDS)
        yield lease


@contextmanager
def exclusive_lease(store: Store, purpose: str) -> Iterator[Lease]:
    """Have the store to oneself, or raise `BusyError`. Call `confirm` before each batch of deletions."""
    lease = Lease(store, "exclusive")
    with lease.held(purpose):
        if rivals := lease.rivals():
            raise BusyError(
                f"{store} is in use by {', '.join(sorted(rivals.values()))}; try again when that has finished. "
                f"The lease of a killed process runs out within {EXPIRY_SECONDS / 60:g} minutes"
            )
        yield lease


def _exclusive_holder(lease: Lease) -> str | None:
    return next((holder for stem, holder in lease.rivals().items() if stem.startswith(f"{LEASES}/exclusive-")), None)


def _pid_space() -> str:
    """Containers can share a host name, and each numbers its processes afresh."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot:
            return f"{boot.read().strip()} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return ""
