"""Ties a worker process to its parent. This imports little, so that it runs at once."""

import os
import signal
import threading
import time

_CHECK_SECONDS = 0.2


def follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit as soon as the parent is gone, even by a kill."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_CHECK_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # On Windows a launcher stands between the two, and a parent's id outlives it.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
