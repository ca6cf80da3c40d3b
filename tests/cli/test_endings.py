"""How the command starts and ends, in real processes where that matters."""

import errno
import os
import subprocess
import sys

import pytest

from whichlabel.cli.group import COMMANDS


def test_help_loads_no_heavy_library():
    script = f"""
import sys
from whichlabel.cli import main
for arguments in [[], *([name] for name in {list(COMMANDS)})]:
    main([*arguments, "--help"], standalone_mode=False)
print({{"numpy", "pandas", "rich", "sklearn"}} & set(sys.modules), file=sys.stderr)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.strip() == "set()"
    assert result.stdout.count("Usage:") == len(COMMANDS) + 1


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "whichlabel", "example", "-o", "-"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (KeyboardInterrupt(), 130, "Interrupted."),
        (MemoryError(), 2, "--memory-budget"),
        (OSError(errno.ENOSPC, "No space left", "out.csv"), 2, "out.csv: No space left"),
    ],
)
def test_a_run_cut_short_says_so_in_one_line(run, monkeypatch, error, status, said):
    def fail(_):
        raise error

    monkeypatch.setattr("whichlabel.datasets.example.example_table", fail)
    (line,) = run("example", status=status).stderr.splitlines()
    assert said in line
