"""Redraws the manual's pictures: python docs/images/draw.py

A picture that directly follows an example is that example's own figure.
"""

import re
from contextlib import chdir
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from PIL import Image

import lassolda as ll

HERE = Path(__file__).resolve().parent
EXAMPLE = re.compile(
    r"^```python\n(.*?)^```\n(?:\n!\[[^]]*\]\(images/([^)]+)\))?", re.M | re.S
)


def save(name: str) -> None:
    """Save the current figure with a palette, which makes the file a third the size."""
    full = BytesIO()
    plt.savefig(full, dpi=110)
    Image.open(full).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
        HERE / name, optimize=True
    )


def draw_examples(page: Path) -> None:
    examples, names = EXAMPLE.findall(page.read_text("utf-8")), {"__name__": "__main__"}
    while any(picture for _, picture in examples):
        code, picture = examples.pop(0)
        exec(code, names)
        if picture:
            save(picture)
        plt.close("all")


def draw_readme() -> None:
    values, labels = ll.models.tian_feng_1(p=1000).sample(200, random_state=0)
    X = pd.DataFrame(values).add_prefix("gene ")
    y = np.where(labels > 0, "tumour", "normal")
    model = ll.LassoLDA().fit(X, y)
    problem = ll.LassoProblem(ll.Sample(X, y).standardized())

    _, axes = plt.subplots(1, 3, figsize=(10.5, 3.3), layout="constrained")
    ll.plot.path(problem.path(problem.grid(100, depth=0.05)), axes[0], named=3)
    axes[0].axvline(model.alpha_, color="0.35", linewidth=0.9, linestyle="--")
    ll.plot.scores(model, y=y, ax=axes[1])
    ll.plot.stability(ll.stability(model, X, y), axes[2], named=8).get_legend().remove()
    for ax, place in (axes[0], (0.66, 0.52)), (axes[1], "upper left"):
        ax.get_legend().set_bbox_to_anchor(None)
        ax.get_legend().set_loc(place)
    axes[1].margins(y=0.15)
    titles = (
        "Find 3 genes among 1,000",
        "Score held-out samples",
        "See which genes are stable",
    )
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title, fontweight="bold", fontsize="medium", y=1.2)
    save("readme.png")


if __name__ == "__main__":
    plt.switch_backend("agg")
    with TemporaryDirectory() as folder, chdir(folder):  # for the examples' own files
        for page in sorted(HERE.parent.glob("*.md")):
            draw_examples(page)
    draw_readme()
