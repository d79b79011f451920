"""Runs the command in an empty folder, on files that the tests make."""

import csv
from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
import pytest

import varseg
from varseg._cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    """Takes a line of words, and then any words that hold spaces."""

    def run(line, *words):
        status, words = 0, [*line.split(), *words]
        if words[0] in ("segment", "track") and not {"--jobs", "--scheduler"} & set(words):
            words += ["--jobs", "1"]
        try:
            main(words)
        except SystemExit as exit:
            status = exit.code
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture
def save():
    def write(name, pixels):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if pixels.dtype.kind in "fb":
            pixels = (pixels.clip(0, 1) * 255).astype(np.uint8)
        iio.imwrite(Path(name), pixels)

    return write


@pytest.fixture
def scan(save):
    """Saves an image of an ellipse, and returns the true mask."""

    def write(name, seed=0):
        image, truth = varseg.synthetic.ellipse_image((96, 128), noise=0.05, rng=seed)
        save(name, image)
        return truth

    return write


@pytest.fixture
def table():
    def read(name="out/measurements.csv"):
        with Path(name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read
