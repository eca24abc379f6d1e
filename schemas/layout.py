"""The names of everything in an output directory. Stored outputs depend on them: change none."""

import re
import uuid
from collections.abc import Callable, Sequence

from coterie.digests import compute_digest

STORE = "_coterie"
MANIFEST = f"{STORE}/manifest.json"
LOCK = f"{STORE}/lock"
LEASES = f"{STORE}/leases"
DATA = f"{STORE}/data"
REPORT = "report.html"
NODES_FILE = "nodes/nodes.parquet"
JOURNAL = f"{STORE}/live"
INBOX = f"{STORE}/inbox"  # a stream's events for windows that are still open
OPEN_MESSAGES = f"{INBOX}/open"
COUNTED_MESSAGES = f"{INBOX}/counted"  # the ids of the messages of closed windows
READ_PROGRESS = f"{STORE}/read-progress.json"  # how far a stream has read, where its watermark may stall

FILE_SHARDS = 32  # graphs of one shard share published files; it does not limit the workers that close them
SPAN = 8  # windows in one published file
STREAM_SOURCE = "stream"  # the id of the source that holds what streams have counted
STREAM_NAME = "the stream"  # stands for its path
LATEST = "latest"  # stands for the span in the file of each graph's latest pairs


def get_file_shard(graph: str) -> int:
    return int(compute_digest(graph.encode()), 16) % FILE_SHARDS


def create_data_name(kind: str, extension: str) -> str:
    """No two attempts at the same work share a name, so a retry never disturbs a file that is in use."""
    return f"{DATA}/{kind}-{uuid.uuid4().hex}.{extension}"


def get_part_name(table: str, graph: str, window: int | None) -> str:
    """The published file with a graph's rows of `window`; for None, the file with its latest pairs."""
    span = LATEST if window is None else _format_sortable(window // SPAN)
    return f"{table}/part-{get_file_shard(graph):02}-{span}.parquet"


def get_placeholder_name(table: str) -> str:
    """A file without rows, which lets an empty table be read."""
    return NODES_FILE if NODES_FILE.startswith(f"{table}/") else f"{table}/empty.parquet"


def get_rejected_name(source: str) -> str:
    return f"rejected/file-{source}.parquet"


def get_message_stem(table: str, graph: str, minute: int) -> str:
    """The start of the names of a stream's files in `late` or `rejected`, by minute of publication."""
    return f"{table}/minute-{minute}-{compute_digest(graph.encode())}"


def parse_message_stem(name: str) -> str:
    """The name of a file of messages without its extension and its version, which format 1 lacks."""
    return re.sub(r"(\.[0-9a-f]{32})?\.parquet$", "", name)


def parse_message_minute(name: str) -> int | None:
    """The minute of publication of a file in `late` or `rejected`; None if no stream wrote it."""
    return int(found[1]) if (found := re.search(r"/minute-(-?\d+)-", name)) else None


def get_stream_file_name(table: str, graph: str, window: int | None) -> str:
    """A file that a stream publishes; for no window, its latest pairs. It sorts after the parts."""
    suffix = LATEST if window is None else _format_sortable(window)
    return f"{table}/{_get_stream_prefix(graph)}-{suffix}.parquet"


def get_records_directory(graph: str) -> str:
    return f"{JOURNAL}/{compute_digest(graph.encode())}"


def get_record_name(graph: str, window: int) -> str:
    return f"{get_records_directory(graph)}/{window}.arrow"


def parse_file_window(name: str) -> int:
    """The window of a record, or of a file in the inbox."""
    return int(re.split(r"[._]", name.rpartition("/")[2])[0])


def is_part(name: str) -> bool:
    return "/part-" in name


def is_stream_file(name: str) -> bool:
    """Whether a stream wrote the file when it closed a window."""
    return name.startswith(f"{JOURNAL}/") or bool(re.fullmatch(r"\w+/stream-[0-9a-f]{32}-\w+\.parquet", name))


def build_name_filter(graphs: Sequence[str] | None, windows: Sequence[int] | None) -> Callable[[str], bool]:
    """Tells by a published file's name whether it may hold any of the graphs and any of the windows."""
    owners = graphs and {
        key for graph in graphs for key in (f"part-{get_file_shard(graph):02}", _get_stream_prefix(graph))
    }
    spans = windows and {
        (kind, _format_sortable(w // size)) for w in windows for kind, size in [("part", SPAN), ("stream", 1)]
    }

    def may_hold(name: str) -> bool:
        if not (found := re.search(r"/((part|stream)-\w+)-(\w+)\.parquet", name)):
            return True
        owner, kind, span = found.groups()
        return (not owners or owner in owners) and (not spans or span == LATEST or (kind, span) in spans)

    return may_hold


def _get_stream_prefix(graph: str) -> str:
    return f"stream-{compute_digest(graph.encode())}"


def _format_sortable(number: int) -> str:
    return f"{number + 10**12:013}"
