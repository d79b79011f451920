"""Kernels compile wherever varseg is installed, and however many processes start at once."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import varseg

# Two small kernels, which compile in a second or two.
SCRIPT = """
import numpy, varseg
from varseg._core import filters
answer = varseg.features.multiscale(numpy.eye(16)).sum()
print(varseg.__file__, answer, sum(filters._correlate.stats.cache_hits.values()), sep="|")
"""


@pytest.fixture
def site(tmp_path):
    """A folder that holds a new copy of the package."""
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(varseg.__file__).parent, tmp_path / "site" / "varseg", ignore=skipped)
    return tmp_path / "site"


def start(site, script=SCRIPT, **settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_", "MPL"))}
    command = [sys.executable, "-W", "error", "-c", script]
    return subprocess.Popen(
        command, cwd=site, env=inherited | settings, stdout=subprocess.PIPE, text=True
    )


def used_the_cache(process, site):
    """Also checks that the copy ran, and gave the right answer."""
    output, _ = process.communicate()
    assert process.returncode == 0
    source, answer, hits = output.split("|")
    assert Path(source).is_relative_to(site)
    assert float(answer) == pytest.approx(varseg.features.multiscale(np.eye(16)).sum())
    return int(hits) > 0


@pytest.mark.skipif(os.name != "posix", reason="POSIX folders")
def test_a_read_only_install_with_no_home(site):
    # A file in a folder's place stops even the superuser, whom permissions do not.
    for folder in [path for path in site.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    before = set(site.parent.rglob("*"))
    script = SCRIPT + "[getattr(varseg, name) for name in ('learn_priors', 'ellipse_instances')]"
    assert not used_the_cache(start(site, script, HOME=f"{os.devnull}/home"), site)
    assert set(site.parent.rglob("*")) == before


def test_eight_processes_compile_at_once(site):
    for process in [start(site) for _ in range(8)]:
        used_the_cache(process, site)
    assert used_the_cache(start(site), site)


@pytest.mark.parametrize(
    "damage",
    [
        lambda old: old[: len(old) // 2],
        lambda old: b"",
        lambda old: old[:500] + bytes(2000) + old[2500:],
    ],
    ids=["cut", "empty", "zeroed"],
)
def test_a_damaged_cache_is_replaced(site, damage):
    used_the_cache(start(site), site)
    for path in site.rglob("*.nb?"):
        path.write_bytes(damage(path.read_bytes()))
    assert not used_the_cache(start(site), site)
    assert used_the_cache(start(site), site)


@pytest.mark.skipif(os.name != "posix", reason="Needs a limit on the size of files")
def test_a_full_disk_only_costs_time(site):
    script = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))" + SCRIPT
    assert not used_the_cache(start(site, script, PYTHONDONTWRITEBYTECODE="1"), site)
    assert not list(site.rglob("*.part"))


def test_an_edited_source_outdates_the_cache(site):
    used_the_cache(start(site), site)
    with (site / "varseg" / "_core" / "filters.py").open("a") as source:
        source.write("# Edited.\n")
    assert not used_the_cache(start(site), site)
