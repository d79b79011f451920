"""`varseg segment`: from files to masks, overlays, a table and a report."""

import hashlib
import sys
from argparse import Namespace
from collections.abc import Generator
from contextlib import closing
from functools import partial
from pathlib import Path

import varseg
from varseg._cli import folder, inputs, report
from varseg._cli.cluster import on_cluster
from varseg._cli.folder import Entry, OutputFolder
from varseg._cli.messages import COMPILING, about, progress, say, some
from varseg._cli.processing import Outcome, Task, process
from varseg._cli.prompts import Prompts, prompts_for
from varseg._cli.recipe import Recipe
from varseg._cli.spreadsheet import Row
from varseg._cli.workers import num_cores, on_cores

Answer = Outcome | str | ChildProcessError


def run(options: Namespace) -> None:
    recipe = Recipe.checked(options)
    files = inputs.listed(options.inputs)
    with folder.opened(options.out) as out:
        tasks = _tasks(_without_outputs(files, options.inputs, out), recipe, options)
        for entry in list(out.entries(failed=True)):
            if not entry.source.exists():
                out.forget(entry.source)
        due = [task for task in tasks if not out.is_done(task.source, task.stamp)]
        num_kept, num_failed = len(tasks) - len(due), 0
        with (
            closing(_answers(recipe, due, options)) as answers,
            progress("files", total=len(tasks), initial=num_kept, postfix=COMPILING) as bar,
        ):
            for task, answer in answers:
                if isinstance(answer, Outcome):
                    _save(task, answer, out)
                else:
                    _note_failure(task, str(answer), out)
                    num_failed += 1
                bar.postfix = None
                bar.update()
        table, page = report.write(out)
    print(
        f"{len(due) - num_failed} measured with method {recipe.method}, {num_kept} unchanged, "
        f"{num_failed} failed. See {options.out / table} and {options.out / page}"
    )
    if num_failed:
        sys.exit(1)


def _without_outputs(files: list[Path], given: list[Path], out: OutputFolder) -> list[Path]:
    """In --out the ledger says what is ours. Elsewhere names do, unless the user asks for one."""
    named = {path.name for path in given}

    def is_output(file: Path) -> bool:
        if file.parent == out.path:
            return out.wrote(file)
        return file.name not in named and inputs.output_kind(file) is not None

    skipped = dict.fromkeys(filter(is_output, files))
    if len(skipped) == len(files):
        raise ValueError("The inputs are all earlier results of varseg. Give the images.")
    if skipped:
        say(f"Skipping earlier results: {some([file.name for file in skipped])}.")
    return [file for file in files if file not in skipped]


def _tasks(sources: list[Path], recipe: Recipe, options: Namespace) -> list[Task]:
    default = Prompts(options.box, options.point, options.spacing)
    settings = (
        *(varseg.__version__, options.priors and folder.digest(options.priors)),
        *(recipe.method, recipe.polarity, recipe.channel, recipe.keeps_masks),
    )
    tasks = []
    for source, prompts in zip(
        sources, prompts_for(sources, options.per_image, default), strict=True
    ):
        description = repr((settings, prompts, _version_of(source)))
        tasks.append(Task(source, prompts, hashlib.sha256(description.encode()).hexdigest()))
    return tasks


def _version_of(file: Path) -> tuple[int, ...] | None:
    """Copying can keep a file's size and modification time, but not its time of change."""
    try:
        status = file.stat()
    except OSError:  # Reading it will say why.
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _answers(
    recipe: Recipe, tasks: list[Task], options: Namespace
) -> Generator[tuple[Task, Answer]]:
    if options.scheduler:
        return on_cluster(partial(process, recipe), tasks, options.scheduler)
    jobs = min(options.jobs or num_cores(), len(tasks))
    return on_cores(partial(process, recipe, shows_frames=jobs == 1), tasks, jobs)


def _save(task: Task, outcome: Outcome, out: OutputFolder) -> None:
    out.forget(task.source)  # Were we killed below, the old rows would describe the new mask.
    name, files = out.name_for(task.source), {}
    for kind, (suffix, data) in outcome.files.items():
        files[kind] = out.place(f"{name}_{kind}", suffix, data)
    out.record(Entry(task.source, outcome.confidence, files, outcome.rows), task.stamp)


def _note_failure(task: Task, reason: str, out: OutputFolder) -> None:
    say(about(task.source, reason))
    # An input that is merely out of reach keeps the result that it has.
    if task.source.exists() or not out.has_result(task.source):
        rows: list[Row] = [{"status": "failed", "error": reason}]
        out.record(Entry(task.source, None, {}, rows), task.stamp)
