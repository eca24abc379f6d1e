"""Run a test or a command in a network namespace that has loopback and nothing else.

Google's clients probe the cloud metadata address and Flink's job server listens on every interface.
In the namespace neither can reach, or be reached from, anything. Needs Linux, `unshare` and `ip`.

Mark a test `@pytest.mark.loopback`, or run `python -m tests.loopback COMMAND...`.
"""

import os
import socket
import subprocess
import sys

import pytest

TEST_TIMEOUT_SECONDS = 900


def build_isolated_command(command):
    """`command`, wrapped to run with loopback only. Whatever it starts ends with it."""
    # Java looks up its own host name, which must therefore lead to loopback.
    set_up = 'ip link set lo up && hostname localhost && "$@"'
    namespaces = ["--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    return ["unshare", *as_root, *namespaces, "sh", "-c", set_up, "sh", *map(str, command)]


def is_isolated():
    return socket.gethostname() == "localhost" and [name for _, name in socket.if_nameindex()] == ["lo"]


def pytest_configure(config):
    config.addinivalue_line("markers", "loopback: runs, fixtures and all, in a loopback-only namespace")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    for position, item in enumerate(items):
        if item.get_closest_marker("loopback") and not is_isolated():
            items[position] = _build_proxy_test(item)


def _build_proxy_test(item):
    """A test without fixtures that runs `item` in a pytest of its own, inside the namespace."""

    def run_isolated(tmp_path):
        options = ["-q", "-rs", "--tb=short", "-m", "", "-p", "no:cacheprovider", f"--basetemp={tmp_path}"]
        done = subprocess.run(
            build_isolated_command([sys.executable, "-m", "pytest", *options, item.nodeid]),
            cwd=item.config.rootpath,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TEST_TIMEOUT_SECONDS,
        )
        if done.returncode:
            pytest.fail(done.stdout, pytrace=False)
        for line in done.stdout.splitlines():
            if line.startswith("SKIPPED"):
                pytest.skip(line)

    return pytest.Function.from_parent(item.parent, name=item.name, callobj=run_isolated)


if __name__ == "__main__":
    os.execvp("unshare", build_isolated_command(sys.argv[1:]))
