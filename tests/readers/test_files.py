import gzip
import io
import lzma
import os
import zipfile

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from apache_beam.io.filesystem import FileMetadata
from apache_beam.io.localfilesystem import LocalFileSystem

from coterie.errors import CoterieError
from coterie.readers.files import match_files
from tests.readers.logs import read_log

TEXT = ("time,source,target\n" + "".join(f"{row},a{row % 7},b{row % 11}\n" for row in range(2000))).encode()


def zip_bytes(*members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in members:
            archive.writestr(name, TEXT)
    return buffer.getvalue()


def compress_bytes(codec):
    buffer = pa.BufferOutputStream()
    with pa.CompressedOutputStream(buffer, codec) as stream:
        stream.write(TEXT)
    return buffer.getvalue().to_pybytes()


ARCHIVES = {
    **{codec: compress_bytes(codec) for codec in ("bz2", "zstd", "lz4")},
    "gzip": gzip.compress(TEXT[:999]) + gzip.compress(TEXT[999:]),
    "xz": lzma.compress(TEXT),
    "zip": zip_bytes("logs/log.csv", "__MACOSX/logs/._log.csv"),
}


@pytest.mark.parametrize("kind", ARCHIVES)
def test_an_archive_is_read_whatever_its_name(kind, write):
    log = read_log(write(ARCHIVES[kind], "log.1"), split_bytes=100, block_bytes=5000)
    assert log.contents == read_log(write(TEXT)).contents


@pytest.mark.parametrize("kept", [0.5, 0.995])
@pytest.mark.parametrize("kind", ARCHIVES)
def test_a_truncated_archive_is_refused(kind, kept, write):
    with pytest.raises(CoterieError, match=f"the {kind} archive is truncated"):
        read_log(write(ARCHIVES[kind][: int(kept * len(ARCHIVES[kind]))]), max_rejected=9)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"\xef\xbb\xbf\r\n \r\n", "the file is empty"),
        (gzip.compress(b""), "the file is empty"),
        (b"when,from,to\n1,a,b\n", "no column 'time'; the columns are 'when', 'from', 'to'"),
        (b"1 2 100\n3 4 200\n", "the columns are '1', '2', '100'. Give `time_column` a name, or a position"),
        (b"time,source,target,Time ,time\n1,a,b,2,3\n", "several columns are called 'time'"),
        (b"time,source,target\nn/a,a,b\n0,a,b\n" + b"2024,a,b\n" * 4, "2024 may not be seconds"),
        (zip_bytes("a.csv", "b.csv"), "must hold one file besides its documentation, and this holds 2"),
        (zip_bytes("xl/workbook.xml", "xl/styles.xml"), "workbook cannot be read"),
        (b"PAR1 and no more", "Parquet file is truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_wrong_as_a_whole(content, message, write):
    with pytest.raises(CoterieError, match=f"log.csv(, line 2)?: .*{message}"):
        read_log(write(content))


def test_a_header_alone_is_no_events(write):
    assert read_log(write("time,source,target\n")).graphs == {}


def test_paths_globs_and_folders_name_each_file_once(write, tmp_path):
    requested = [write("x", name) for name in ("logs/a[1].csv", "logs/deep/b.csv")]
    for name in ("logs/_SUCCESS", "logs/.hidden/c.csv"):
        write("x", name)
    (tmp_path / "link.csv").symlink_to(requested[1])
    found = match_files([requested[0], tmp_path / "logs", tmp_path / "**/*.csv"])
    assert [(file.path, file.size) for file in found] == [(str(path), 1) for path in requested]


@pytest.mark.parametrize(
    ("name", "message"),
    [("*.csv", "no file matches"), ("log.csv", "no such file"), ("", "directory has no files")],
)
def test_nothing_to_read(name, message, tmp_path):
    with pytest.raises(CoterieError, match=message):
        match_files([tmp_path / name])


class Elsewhere(LocalFileSystem):
    """The local disk under a scheme of its own, which Beam finds as it does gs://."""

    @classmethod
    def scheme(cls):
        return "elsewhere"

    def has_dirs(self):
        return False

    def _list(self, prefix):
        prefix = prefix.removeprefix("elsewhere://")
        for file in super()._list(os.path.dirname(prefix)):
            if file.path.startswith(prefix):
                yield FileMetadata(
                    f"elsewhere://{file.path}", file.size_in_bytes, file.last_updated_in_seconds
                )

    def exists(self, path):
        return os.path.isfile(path.removeprefix("elsewhere://")) if "://" in path else super().exists(path)

    def metadata(self, path):
        return next(file for file in self._list(path) if file.path == path)

    def open(self, path, *args, **options):
        return super().open(path.removeprefix("elsewhere://"), *args, **options)


def test_any_of_beams_file_systems(write, tmp_path):
    table = pyarrow.csv.read_csv(write(TEXT, "logs/a.csv"))
    pyarrow.parquet.write_table(table, tmp_path / "logs/b.parquet", row_group_size=300)
    write(ARCHIVES["gzip"], "logs/c.gz")
    write(ARCHIVES["zip"], "logs/deep/d.zip")
    write("", "logs/_SUCCESS")
    for pattern in ("logs", "logs/", "logs/*.*", "logs/a.csv"):
        remote = read_log(f"elsewhere://{tmp_path}/{pattern}", split_bytes=5000)
        local = read_log(tmp_path / pattern, split_bytes=5000)
        assert (remote.contents, remote.splits) == (local.contents, local.splits)
    with pytest.raises(CoterieError, match="no such file"):
        match_files([f"elsewhere://{tmp_path}/none.csv"])
