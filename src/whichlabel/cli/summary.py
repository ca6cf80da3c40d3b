"""The figures that `whichlabel resolve` ends with, as data and as lines for people."""

from dataclasses import asdict
from typing import Any

import numpy as np

from whichlabel.inspection import Inspection
from whichlabel.io.table import Table
from whichlabel.resolution import Resolution
from whichlabel.spelling import as_text, match_classes


def figures(table: Table, inspection: Inspection, found: Resolution) -> dict[str, Any]:
    """Return what --json prints."""
    ambiguous = (found.candidates.to_numpy().sum(axis=1) > 1) & ~table.blank
    confidence = np.asarray(found.confidence)[ambiguous]
    return {
        "file": inspection.file,
        "rows": inspection.rows,
        "classes": len(inspection.classes),
        "features": len(inspection.features),
        "ambiguous": inspection.ambiguous,
        "unlabelled": inspection.unlabelled,
        "separator": inspection.separator,
        "mean_confidence": confidence.mean() if len(confidence) else None,
        "audit": asdict(found.audit) if found.audit else None,
        "truth": None if table.truth is None else _against_truth(table, found, ambiguous),
        "findings": [asdict(finding) for finding in inspection.findings],
    }


def _against_truth(table: Table, found: Resolution, ambiguous: np.ndarray) -> dict[str, Any]:
    assert table.truth is not None
    classes = found.candidates.columns
    known = (table.truth.map(as_text) != "").to_numpy()
    truth = np.asarray(match_classes(table.truth, classes))
    right = truth == classes.get_indexer(np.asarray(found.labels))
    covered = (truth >= 0) & found.candidates.to_numpy()[np.arange(len(truth)), truth]

    def tally(rows: np.ndarray) -> dict[str, Any]:
        scored = right[rows & known]
        accuracy = scored.mean() if len(scored) else None
        return {"right": scored.sum(), "rows": len(scored), "accuracy": accuracy}

    return tally(~table.blank) | {
        "ambiguous": tally(ambiguous),
        "unlabelled": tally(table.blank),
        "outside_candidates": (known & ~covered).sum(),
    }


def lines(figures: dict[str, Any], found: Resolution) -> list[tuple[str, str]]:
    """Return the summary as labelled lines."""
    read = "{rows:,} rows, {classes:,} classes, {features:,} features".format_map(figures)
    sets = "{ambiguous:,} ambiguous, {unlabelled:,} unlabelled".format_map(figures)
    written = [figures[key] for key in ("output", "model", "report")]
    summary = [
        ("Read", f"{figures['file']}: {read}"),
        ("Candidates", "; ".join(filter(None, [sets, figures["separator"]]))),
        ("Method", figures["method"]),
        ("Confidence", found.describe_confidence()),
        ("Checked", found.answers and found.answers.describe()),
        ("Audit", found.audit and found.audit.describe()),
        ("Truth", figures["truth"] and _describe_truth(figures["truth"])),
        ("Wrote", ", ".join(path for path in written if path not in (None, "-"))),
    ]
    return [(label, text) for label, text in summary if text]


def _describe_truth(truth: dict[str, Any]) -> str:
    tallies = {
        "rows right": truth,
        "ambiguous": truth["ambiguous"],
        "unlabelled": truth["unlabelled"],
    }
    parts = [
        f"{tally['right']:,} of {tally['rows']:,} {name} ({tally['accuracy']:.1%})"
        for name, tally in tallies.items()
        if tally["rows"]
    ]
    if outside := truth["outside_candidates"]:
        parts.append(f"the truth is not among the candidates in {outside:,}")
    return "; ".join(parts) or "the column is empty"
