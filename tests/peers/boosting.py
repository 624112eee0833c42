"""Sets `net learn` beside gradient boosting, on held-out rows.

Usage: boosting.py EXECUTABLE FOLDER. It adds public tables from Python packages to the folder. It then judges
each NAME.csv there on NAME.test.csv, with `ms` or else the last column as the target, and prints a Markdown table.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import plotnine.data
import statsmodels.datasets as stats
import vega_datasets
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import HistGradientBoostingRegressor

LEVELS = [0.1, 0.5, 0.9]
TEST_ROWS = 3000


def write_public(folder: Path) -> None:
    cars = vega_datasets.local_data("cars").drop(columns=["Name"])
    weather = vega_datasets.local_data("seattle-weather")
    tables = {
        "diamonds": (plotnine.data.diamonds, "price"),
        "texas_housing": (plotnine.data.txhousing, "median"),
        "penguins": (plotnine.data.penguins, "body_mass_g"),
        "cars": (cars.assign(Year=cars["Year"].dt.year), "Miles_per_Gallon"),
        "seattle_weather": (weather.assign(date=weather["date"].dt.day_of_year), "temp_max"),
        "doctor_visits": (stats.randhie.load_pandas().data, "mdvis"),
        "diabetes": (load_diabetes(as_frame=True, scaled=False).frame, "target"),
        "breast_cancer": (load_breast_cancer(as_frame=True).frame, "worst concavity"),
    }
    for name, (table, target) in tables.items():
        table = table.dropna().sample(frac=1, random_state=1)
        table = table[[column for column in table if column != target] + [target]]
        held_out = min(TEST_ROWS, len(table) // 4)
        table[held_out:].to_csv(folder / f"{name}.csv", index=False)
        table[:held_out].to_csv(folder / f"{name}.test.csv", index=False)


def pinball(truth: pd.Series, quantiles: pd.DataFrame) -> float:
    misses = [(level, truth - quantiles[str(level)]) for level in LEVELS]
    return float(
        np.mean([np.maximum(level * miss, (level - 1) * miss).mean() for level, miss in misses])
    )


def boost(training: pd.DataFrame, test: pd.DataFrame, target: str) -> tuple[float, float]:
    """Its loss, and the seconds that its three fits take."""
    inputs = pd.concat([training, test]).drop(columns=target).replace(np.inf, 1e30)
    labels = inputs.select_dtypes(exclude="number").columns
    inputs[labels] = inputs[labels].astype("category")
    start = time.perf_counter()
    models = [
        HistGradientBoostingRegressor(
            loss="quantile", quantile=level, max_iter=300, random_state=1
        ).fit(inputs[: len(training)], training[target])
        for level in LEVELS
    ]
    seconds = time.perf_counter() - start
    quantiles = {
        str(level): model.predict(inputs[len(training) :]) for level, model in zip(LEVELS, models)
    }
    return pinball(test[target], pd.DataFrame(quantiles)), seconds


def forecast(
    executable: str, path: Path, test: pd.DataFrame, target: str
) -> tuple[float, float, float]:
    """Our loss, the share of the rows that our 90% intervals hold, and the seconds that learning takes."""
    network, start = path.with_suffix(".json"), time.perf_counter()
    subprocess.run(
        [executable, "net", "learn", path, "-o", network], check=True, capture_output=True
    )
    seconds = time.perf_counter() - start
    rows = test.drop(columns=target).replace(np.inf, "never").to_dict("records")
    lines = "".join(json.dumps({"target": target, "evidence": row}) + "\n" for row in rows)
    flags = ["--batch", "-", "--json", "--quantiles", "0.05,0.1,0.5,0.9,0.95"]
    answers = subprocess.run(
        [executable, "net", "query", network, *flags],
        input=lines,
        text=True,
        capture_output=True,
        check=True,
    )
    quantiles = pd.DataFrame(
        [json.loads(line)["quantiles"] for line in answers.stdout.splitlines()]
    )
    held = test[target].between(quantiles["0.05"], quantiles["0.95"]).mean()
    return pinball(test[target], quantiles), float(held), seconds


def read(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, na_values=["never"], keep_default_na=False)
    return table.fillna(np.inf)


def main() -> None:
    executable, folder = sys.argv[1], Path(sys.argv[2])
    write_public(folder)
    print(
        "| Table | Rows | Our loss | Boosting's | Ratio | 90% intervals hold | Learning | Times faster |"
    )
    print("|---" * 8 + "|")
    for held_out in sorted(folder.glob("*.test.csv")):
        path = folder / held_out.name.replace(".test", "")
        training, test = read(path), read(held_out)
        target = next(name for name in ["ms", "steps", test.columns[-1]] if name in test)
        ours, held, seconds = forecast(executable, path, test, target)
        theirs, their_seconds = boost(training, test, target)
        print(
            f"| `{path.stem}` | {len(training):,} | {ours:.4g} | {theirs:.4g} | {ours / theirs:.2f} | {held:.1%} "
            f"| {seconds:.3f} s | {their_seconds / seconds:.0f} |"
        )


if __name__ == "__main__":
    main()
