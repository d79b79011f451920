"""Worker processes, local and on a cluster, and what happens when processes die."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from varseg._cli import segment
from varseg._cli.workers import on_cores

NUM_SCANS = 100
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="forks, or reads /proc")


@pytest.fixture
def expected(command, scan, table):
    """The table of an undisturbed run."""
    for k in range(NUM_SCANS):
        scan(f"in/{k}.png", k)
    command("segment in --out alone")
    files = [row["file"] for row in table("alone/measurements.csv")]
    assert files == [f"{k}.png" for k in range(NUM_SCANS)]
    return Path("alone/measurements.csv").read_bytes()


def square_or_die(number):
    return os._exit(3) if number % 10 == 7 else number**2


def test_only_the_task_that_kills_its_worker_fails():
    answers = dict(on_cores(square_or_die, range(30), 2))
    died = {k for k, answer in answers.items() if isinstance(answer, ChildProcessError)}
    assert died == {7, 17, 27}
    assert all(answers[k] == k**2 for k in set(range(30)) - died)


@needs_linux
def test_a_dead_worker_is_reported_and_made_up_for(command, expected, monkeypatch):
    process = segment.process

    def fatal(recipe, task, **keywords):
        if task.source.name == "5.png":
            os.kill(os.getpid(), signal.SIGKILL)
        return process(recipe, task, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(segment, "process", fatal)
        run = command("segment in --out out --jobs 2")
    assert run.status == 1
    assert "5.png: Its worker process died" in run.err
    assert f"{NUM_SCANS - 1} unchanged" in command("segment in --out out --jobs 2").out
    assert Path("out/measurements.csv").read_bytes() == expected


@needs_linux
@pytest.mark.parametrize("way", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_leaves_no_workers_and_resumes(command, expected, way):
    line = "segment in --out out --jobs 2"
    arguments = [sys.executable, "-m", "varseg", *line.split()]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs inherit deafness.
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, start_new_session=True) as run:
        while len(list(Path("out").glob("*_mask.png"))) < 3 and run.poll() is None:
            time.sleep(0.001)
        # Ctrl-C reaches every process, and a kill only the parent.
        (os.killpg if way == "SIGINT" else os.kill)(run.pid, getattr(signal, way))
        _, errors = run.communicate(timeout=120)  # Waits for the workers too, which hold the pipe.
    assert run.returncode == (130 if way == "SIGINT" else -signal.SIGKILL)
    assert b"Traceback" not in errors
    assert " 0 unchanged" not in command(line).out
    assert Path("out/measurements.csv").read_bytes() == expected


def test_a_cluster_survives_the_death_of_a_worker(command, expected, monkeypatch):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        victims, save = [min(client.run(os.getpid).values())], segment._save

        def save_and_kill(*arguments):
            save(*arguments)
            if victims:
                os.kill(victims.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))

        monkeypatch.setattr(segment, "_save", save_and_kill)
        run = command(f"segment in --out out --scheduler {cluster.scheduler_address}")
        client.wait_for_workers(2, timeout=120)  # Closing during the restart would log errors.
    assert (run.status, victims) == (0, [])
    assert Path("out/measurements.csv").read_bytes() == expected


def test_a_scheduler_needs_the_extra(command, scan, monkeypatch):
    scan("a.png")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "varseg[dask]" in command("segment a.png --out out --scheduler 127.0.0.1:0").err
