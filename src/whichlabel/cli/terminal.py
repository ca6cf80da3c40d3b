"""What a command says: messages and progress on standard error, figures on standard output."""

from __future__ import annotations

import json
import math
import re
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from whichlabel import progress

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress, TaskID

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@cache
def console(*, stderr: bool = True) -> Console:
    """Return a console that prints strings as they are, never as markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """Spell out the control characters with which a cell could steer the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], text)


def say(text: str = "", style: str | None = None, *, stderr: bool = True) -> None:
    console(stderr=stderr).print(printable(text), style=style, soft_wrap=True)


def notice(text: str, *, serious: bool = True) -> None:
    """Print a one-line warning, or a note if it is not serious."""
    label, style = ("Warning", "yellow") if serious else ("Note", None)
    say(f"{label}: {' '.join(text.splitlines())}", style)


def print_lines(lines: list[tuple[str, str]], *, stderr: bool = True) -> None:
    """Print labelled lines in two columns. They wrap only on a terminal, so that grep works."""
    from rich.text import Text

    screen = console(stderr=stderr)
    indent = max(len(label) for label, _ in lines) + 2
    for label, text in lines:
        text = printable(" ".join(text.splitlines()))
        if screen.is_terminal:
            text = f"\n{'':{indent}}".join(textwrap.wrap(text, max(screen.width - indent, 20)))
        screen.print(Text.assemble((label.ljust(indent), "bold"), text), soft_wrap=True)


def print_json(figures: Any) -> None:
    """Print strict JSON on standard output. NaN becomes null."""
    click.echo(json.dumps(_plain(figures), indent=2, default=str))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def reporting() -> Iterator[None]:
    """Show each warning once as a notice, and progress bars if a terminal is watching."""
    shown: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.append(str(message))
            notice(str(message))

    click.get_current_context().meta["warnings"] = shown
    bars = _Bars()
    with (
        warnings.catch_warnings(),
        progress.listening(bars.update if sys.stderr.isatty() else None),
    ):
        warnings.showwarning = show
        try:
            yield
        finally:
            bars.close()


@contextmanager
def status(text: str, *, enabled: bool = True) -> Iterator[Callable[[str], None]]:
    """Show a spinner for work of unknown length. Yields a function that changes its text."""
    if not (enabled and sys.stderr.isatty()):
        yield lambda _: None
        return
    with console().status(text) as spinner:
        yield spinner.update


def warnings_shown() -> list[str]:
    """Return the warnings of this run so far."""
    return list(click.get_current_context().meta.get("warnings", []))


class _Bars:
    """One bar for each running task. Between tasks the screen is left alone."""

    def __init__(self) -> None:
        self._display: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def update(self, task: str, done: int, total: int) -> None:
        if done < total:
            display = self._display or self._open()
            if task not in self._tasks:
                self._tasks[task] = display.add_task(printable(task))
            display.update(self._tasks[task], completed=done, total=total)
        elif self._display and task in self._tasks:
            self._display.remove_task(self._tasks.pop(task))
            if not self._tasks:
                self.close()

    def close(self) -> None:
        if self._display:
            self._display.stop()
            self._display = None

    def _open(self) -> Progress:
        from rich import progress as bars

        self._display = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeElapsedColumn(),
            console=console(),
            transient=True,
            redirect_stdout=False,
        )
        self._display.start()
        return self._display
