"""`python -m tests.pipeline.kill_at_write INDEX ARGUMENT...` is the command, killed at its file operation of
that index. If it ends by itself, it prints how many times it created, renamed or deleted a file."""

import itertools
import os
import signal
import sys
import threading

from pipeline.cli import main

if __name__ == "__main__":
    index, *arguments = sys.argv[1:]
    counter = itertools.count()

    def watch(event, details):
        is_write = event in ("os.rename", "os.remove") or (event == "open" and details[2] & os.O_CREAT)
        if is_write and "__pycache__" not in str(details[0]) and next(counter) == int(index):
            if event == "open" and int(index) % 2:  # while the file is written
                threading.Timer(0, os.kill, (os.getpid(), signal.SIGKILL)).start()
            else:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    status = main(arguments)
    print(next(counter))
    sys.exit(status)
