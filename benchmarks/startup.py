"""`whichlabel --help` against importing `sklearn.svm`: python -m benchmarks.startup"""

import subprocess
import sys
from functools import partial

from benchmarks.harness import Job, Table, measure

_REPEATS = 7


def python(*arguments: str) -> Job:
    command = [sys.executable, *arguments]
    return partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    baseline = measure(python, "-c", "import sklearn.svm", repeats=_REPEATS).seconds
    table = Table("Command", "Time", "import sklearn.svm", "Ratio")
    for arguments in (["--help"], ["resolve", "--help"]):
        seconds = measure(python, "-m", "whichlabel", *arguments, repeats=_REPEATS).seconds
        name = " ".join(["whichlabel", *arguments])
        ratio = table.against(seconds / baseline, at_most=0.2)
        table.row(name, f"{seconds:.3f} s", f"{baseline:.3f} s", ratio)
    table.finish()


if __name__ == "__main__":
    main()
