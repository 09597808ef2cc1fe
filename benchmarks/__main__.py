"""Rewrite the manual's results page: all of it, or the parts named as arguments."""

import os
import platform
import re
import sys
import textwrap
import warnings
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

PAGE = Path(__file__).parents[1] / "doc" / "results.rst"
PARTS = ["quality", "risks", "speed", "interfaces", "largest"]


def hardware():
    info = Path("/proc/cpuinfo")
    models = re.findall(
        r"model name\s*: (.*)", info.read_text() if info.exists() else ""
    )
    return f"{os.cpu_count()} cores ({models[0] if models else platform.machine()})"


def introduction():
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ["scikit-learn", "torch", "lightgbm"]
    )
    paragraphs = [
        f"``make bench`` writes this page. It ran on {hardware()} without a GPU, "
        f"with Python {platform.python_version()}, {libraries}.",
        "Quality is average precision on the bundled records, with every model at "
        "its defaults unless stated. Each test set has 50 cases and 1,200 controls, "
        "so chance is about 0.045. Figures are means of three draws, and the last "
        "column is their geometric mean over outcomes. With 50 cases, a gap of a "
        "tenth on one outcome can be noise. Training takes as many of the stated "
        "controls as a table has left.",
    ]
    return "Results\n=======\n\n" + "".join(
        textwrap.fill(p, 88) + "\n\n" for p in paragraphs
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or PARTS:
        fresh = import_module(f"benchmarks.{part}").page()
        pieces = re.split(
            r"^\.\. _results-(\w+):\n\n", PAGE.read_text(encoding="utf-8"), flags=re.M
        )
        texts = dict(zip(pieces[1::2], pieces[2::2], strict=True)) | {part: fresh}
        body = "".join(
            f".. _results-{name}:\n\n{texts[name]}" for name in PARTS if name in texts
        )
        PAGE.write_text(introduction() + body, encoding="utf-8")
        print(fresh)
