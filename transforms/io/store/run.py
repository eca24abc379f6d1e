"""One run's claim on an output directory."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from coterie.closing.options import ClusterOptions
from coterie.errors import CoterieError
from coterie.tracking.attributes import NodeAttributes
from schemas.layout import DATA, MANIFEST, STORE
from schemas.manifest import Manifest
from schemas.settings import Record, Settings, build_closing_record, describe_differences
from schemas.sinks import SinkTargets
from transforms.io.directory import Directory, LocalDirectory, open_directory
from transforms.io.store.exclusions import Exclusions
from transforms.io.store.inbox import Inbox
from transforms.io.store.lock import Lock
from transforms.io.store.manifest import load_manifest
from transforms.io.store.migration import migrate_store
from transforms.io.store.nodes import read_nodes
from transforms.io.store.publish import collect_garbage, finish_publishing
from transforms.io.workspace import MIN_SPILLED_BYTES, SpilledValue, Workspace


@dataclass(frozen=True)
class Run(Workspace):
    """What the stages of one run share. Run the pipeline inside `with run.locked():`.

    Attributes:
        output: The output directory, local or in object storage.
        settings: How events are read and clustered.
        rebuild: Apply options that differ from the store's to its whole history.
        detached: Nobody waits for the job, so its own steps take and release the lock.
        save_model: Where to write the model fitted at the latest window.
        forget: A pattern for the paths of files whose events are to leave the store.
        retention: Such as 52w. Windows that end this long before the latest closed one are deleted.
        erase: Nodes to remove from the output, and to keep out of it.
        sinks: The databases that mirror the output. It remembers them, for an erasure.
    """

    output: str | os.PathLike[str]
    settings: Settings = field(default_factory=Settings)
    rebuild: bool = False
    detached: bool = False
    save_model: str | None = None
    forget: str | None = None
    retention: str | None = None
    erase: tuple[str, ...] = ()
    sinks: SinkTargets = field(default_factory=SinkTargets)
    lock: Lock = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "lock", Lock(open_directory(self.output), self.detached))
        if self.detached and isinstance(self.directory, LocalDirectory):
            raise CoterieError(
                f"a job that is not waited for needs `output` in object storage; got {self.output}"
            )
        if self.save_model is not None and self.settings.columns.graph is not None:
            raise CoterieError(
                "`save_model` needs a log of one graph, since each graph has a model of its own"
            )

    @property
    def directory(self) -> Directory:
        return self.lock.directory

    @cached_property
    def cluster_options(self) -> ClusterOptions:
        """Those of the settings. If they give no history or attributes, an existing output keeps its own."""
        options, manifest = self.settings.cluster, load_manifest(self.directory)
        nodes = options.attributes.table if options.attributes else read_nodes(self.directory)
        nodes = nodes.filter(~pc.field("node").isin(pa.array(self.settings.exclude, pa.string())))
        nodes = self.load_exclusions().filter_attributes(nodes)
        history = options.history or manifest.closing_options.get("--history", "auto")
        return replace(options, history=history, attributes=NodeAttributes(nodes))

    @property
    def nodes(self) -> pa.Table:
        """The table `nodes` to publish."""
        return (self.cluster_options.attributes or NodeAttributes()).table

    def load_exclusions(self) -> Exclusions:
        """Those of the store, with the nodes that this run erases."""
        new_salt = self.lock.holder[-16:]  # random, and the same on every worker
        return Exclusions.from_manifest(load_manifest(self.directory), new_salt, self.erase)

    def build_option_records(self) -> tuple[Record, Record, str]:
        """The manifest's `snapshot_options`, `closing_options` and `pairs`."""
        settings = self.settings
        return (
            settings.build_snapshot_record(),
            build_closing_record(self.cluster_options, settings.exclude),
            settings.pairs,
        )

    def spill(self, value: Any, nbytes: int) -> Any:
        return value if nbytes < MIN_SPILLED_BYTES else SpilledValue.write(self.directory, value)

    def read_clock(self) -> int:
        """In microseconds. Windows that end later stay open."""
        return time.time_ns() // 1000

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Check the directory and lock it. What a failed or killed run left unfinished is removed."""
        if self.detached:
            yield
            return
        existed = os.path.exists(self.directory.root)
        self.check_options()
        try:
            with self.lock.hold():
                collect_garbage(self.directory, self.check_options())
                try:
                    yield
                except BaseException:
                    with suppress(Exception):  # the first error is the one to report
                        collect_garbage(self.directory, load_manifest(self.directory))
                    raise
        finally:
            if isinstance(self.directory, LocalDirectory) and not self.directory.exists(MANIFEST):
                for name in (DATA, STORE) if existed else (DATA, STORE, ""):
                    with suppress(OSError):
                        os.rmdir(self.directory.get_path(name))

    @contextmanager
    def guard_step(self) -> Iterator[None]:
        """Renew the lease of a detached run, and release it if the step fails for good."""
        if not self.detached:
            yield
            return
        self.lock.renew()
        try:
            yield
        except CoterieError:  # no retry can fix it, so the job is about to fail
            self.lock.release()
            raise

    def open_store(self) -> Manifest:
        """Claim the lock, and return the manifest, fully published and in the present format."""
        self.check_options()
        self.lock.claim()
        manifest = migrate_store(self.directory, finish_publishing(self.directory, self.check_options()))
        Inbox(self.directory).merge_published()
        return manifest

    def check_options(self) -> Manifest:
        """Return the manifest. Raises `CoterieError` if this run's options conflict with it."""
        manifest = load_manifest(self.directory)
        stored = {**manifest.snapshot_options, **manifest.closing_options}
        snapshot_options, closing_options, _ = self.build_option_records()
        given = snapshot_options | closing_options
        if manifest.commit and not self.rebuild and (conflict := describe_differences(stored, given)):
            raise CoterieError(
                f"{self.directory.root} was made with other options: {conflict}. "
                "Use another `output`, or add `rebuild` to apply the new options to its whole history"
            )
        return manifest

    def require_base(self, manifest: Manifest, base: str) -> None:
        """A run that has lost its lock must not commit over another."""
        if manifest.commit != base:
            raise CoterieError(
                f"another run has changed {self.directory.root} meanwhile; run the command again"
            )
