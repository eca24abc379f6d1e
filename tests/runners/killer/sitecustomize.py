"""On a worker's PYTHONPATH: kill the worker as it is about to open or rename certain files.

Each file in the directory KILL_ORDERS holds one order, `open PATTERN` or `os.rename PATTERN`,
and is deleted by the worker that obeys it.
"""

import os
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

ORDERS = {order: order.read_text().split(" ", 1) for order in Path(os.environ["KILL_ORDERS"]).iterdir()}


def obey(event, arguments):
    for order, (fatal_event, pattern) in ORDERS.items():
        if event == fatal_event and re.search(pattern, str(arguments)):
            with suppress(FileNotFoundError):
                order.unlink()
                os.kill(os.getpid(), signal.SIGKILL)


sys.addaudithook(obey)
