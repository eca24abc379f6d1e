"""`python -m tests.pipeline.interrupt SIGNAL PATTERN ARGUMENT...` is the command, but for a signal that it
sends itself just before it opens or renames to the first file that matches."""

import os
import re
import signal
import sys

from pipeline.cli import main

if __name__ == "__main__":
    name, pattern, *arguments = sys.argv[1:]
    pending = [signal.Signals[name]]

    def watch(event, details):
        if event in ("open", "os.rename") and pending:
            path = details[0] if event == "open" else details[1]
            if re.search(pattern, f"{event} {path}"):
                os.kill(os.getpid(), pending.pop())

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    sys.addaudithook(watch)
    sys.exit(main(arguments))
