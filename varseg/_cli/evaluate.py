"""`varseg evaluate`: scores of predicted masks against true ones."""

import math
import secrets
import statistics
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np

from varseg import io, metrics
from varseg._cli import inputs
from varseg._cli.messages import naming, one_line, progress, say, some
from varseg._cli.prompts import Prompts, prompts_for
from varseg._cli.spreadsheet import Row, write_csv
from varseg._core.types import Array, Pair

_BY_AREA = {"dice": metrics.dice, "iou": metrics.area_overlap, "sensitivity": metrics.sensitivity}
_BY_OBJECT = {"instance_f1": metrics.instance_f1, "panoptic_quality": metrics.panoptic_quality}
_DISTANCES = "boundary_distance", "hausdorff"


def run(options: Namespace) -> None:
    if options.out and (options.out.exists() or not options.out.parent.is_dir()):
        raise ValueError(f"--out must be a new file in an existing folder, not {options.out}.")
    predicted, truths = (inputs.listed_masks([path]) for path in (options.predicted, options.truth))
    are_files = not (options.predicted.is_dir() or options.truth.is_dir())
    pairs = [(predicted[0], truths[0])] if are_files else io.pair_masks(predicted, truths)
    paired = {file for pair in pairs for file in pair}
    for files, lack in (predicted, "no true mask"), (truths, "no prediction"):
        if alone := [file.name for file in files if file not in paired]:
            say(f"{len(alone)} left out, with {lack}: {some(alone)}.")
    default = Prompts(spacing=options.spacing)
    prompts = prompts_for([truth for _, truth in pairs], options.per_image, default)

    rows, has_labels = [], False
    for (found, truth), own in progress("masks", list(zip(pairs, prompts, strict=True))):
        try:
            with naming(found):
                row, is_labelled = _scored(found, truth, own, options)
        except (OSError, ValueError) as error:
            say(one_line(error))
        else:
            rows.append(row)
            has_labels |= is_labelled
    if rows:
        columns = ["file", *_BY_AREA, *(_BY_OBJECT if has_labels else ()), *_DISTANCES, "unit"]
        _show(columns, [*rows, _means(rows)])
        if options.out:
            _save(options.out, columns, rows)
    if len(rows) < len(pairs):
        sys.exit(1)


def _scored(
    found_file: Path, true_file: Path, prompts: Prompts, options: Namespace
) -> tuple[Row, bool]:
    """The scores, and whether the prediction tells objects apart."""
    like = io.read_image(found_file)
    found = inputs.read_labels(found_file, options.predicted_labels)
    found = _only(
        found, options.predicted_labels or (None if found.dtype == bool else options.labels)
    )
    truth = _only(inputs.read_labels(true_file, options.labels, like), options.labels)
    spacing = prompts.spacing_of(like if like.spacing else io.read_image(true_file))
    # Counts of pixels do not mind a volume's slices being laid end to end.
    flat = [mask.reshape(-1, mask.shape[-1]) for mask in (found, truth)]
    row: Row = {name: score(*flat) for name, score in (_BY_AREA | _BY_OBJECT).items()}
    row |= _distances(found, truth, spacing[:2] if spacing else None)
    row |= {"file": found_file.name, "unit": spacing.unit if spacing else "px"}
    return row, found.dtype != bool


def _only(mask: Array, labels: list[int] | None) -> Array:
    return mask * np.isin(mask, labels) if labels else mask


def _distances(found: Array, truth: Array, spacing: Pair | None) -> Row:
    """Within each slice in which both masks show."""
    slices = zip(*(mask.reshape(-1, *mask.shape[-2:]) for mask in (found, truth)), strict=True)
    both = [(ours, true, spacing) for ours, true in slices if ours.any() and true.any()]
    return {
        "boundary_distance": _mean([metrics.boundary_distance(*each) for each in both]),
        "hausdorff": max((metrics.hausdorff(*each) for each in both), default=math.nan),
    }


def _means(rows: list[Row]) -> Row:
    """Distances have no mean if their units differ."""
    units = {row["unit"] for row in rows}
    names = [*_BY_AREA, *_BY_OBJECT, *(_DISTANCES if len(units) == 1 else ())]
    means: Row = {name: _mean([row[name] for row in rows]) for name in names}
    return means | {"file": f"mean of {len(rows)}", "unit": units.pop() if len(units) == 1 else ""}


def _mean(values: list[float] | list[str | float | None]) -> float:
    numbers = [value for value in values if isinstance(value, float) and not math.isnan(value)]
    return statistics.fmean(numbers) if numbers else math.nan


def _show(columns: list[str], rows: list[Row]) -> None:
    table = [columns, *([_shown(row.get(name, "")) for name in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
    for name, *cells in table:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")


def _shown(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def _save(path: Path, columns: list[str], rows: list[Row]) -> None:
    partial = path.with_name(f".varseg-{secrets.token_hex(8)}.part")
    try:
        write_csv(partial, columns, rows)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
