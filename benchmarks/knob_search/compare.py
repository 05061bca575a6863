"""How near the search comes to the best of each table, with a quarter of the trials. Needs no GPU.

python benchmarks/knob_search/compare.py [--seeds N]

A trial is a candidate that is judged, the start included. Points that the compiler's figures rule
out cost none, for the exhaustive search either. Times are looked up, so they have no noise.
"""

import argparse
import itertools
import json
import math
import random
import statistics
from pathlib import Path

from lanewise.agent.knobs.sampling import next_point
from lanewise.agent.knobs.space import Knob, Space
from lanewise.report.columns import aligned

TABLES = Path(__file__).parent / "tables"
NEAR = 1.05


class Table:
    def __init__(self, file):
        table = json.loads(file.read_text())
        starts = zip(table["knobs"].items(), table["start"], strict=True)
        knobs = tuple(Knob(name, start, tuple(values)) for (name, values), start in starts)
        points = list(itertools.product(*(it.values for it in knobs)))
        self.name, self.case, self.space = table["name"], table["case"], Space("", knobs, ())
        self.time_us = {at: it or math.inf for at, it in zip(points, table["time_us"], strict=True)}
        self.kept = [at for at, it in zip(points, table["is_pruned"], strict=True) if it == "0"]
        self.best_us = min(self.time_us.values())  # of the pruned points too
        self.trials = len(self.kept) // 4

    def searched(self, seed):
        """The best that it finds, over the best of all."""
        known, trials = {}, 0
        while trials < self.trials:
            point = next_point(self.space, known, seed)
            known[point] = self.time_us[point] if point in self.kept else math.inf
            trials += point in self.kept
        return min(known.values()) / self.best_us

    def drawn(self, seed):
        points = [self.space.origin, *random.Random(seed).sample(self.kept, self.trials - 1)]
        return min(self.time_us[it] for it in points) / self.best_us


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    titles = "kernel, points, kept, near, start, trials, seeds near, median, worst, by chance"
    rows = [titles.split(", ")]
    for table in map(Table, sorted(TABLES.glob("*.json"))):
        found = [table.searched(seed) for seed in seeds]
        rows.append(
            [
                *(f"{table.name}, {table.case}", str(table.space.size), str(len(table.kept))),
                str(sum(it <= NEAR * table.best_us for it in table.time_us.values())),
                *(f"{table.time_us[table.space.origin] / table.best_us:.1f}x", str(table.trials)),
                f"{statistics.fmean(it <= NEAR for it in found):.0%}",
                *(f"{statistics.median(found) - 1:.1%}", f"{max(found) - 1:.1%}"),
                f"{statistics.fmean(table.drawn(seed) <= NEAR for seed in range(2000)):.0%}",
            ]
        )
    print("\n".join(aligned(rows, "<" + ">" * 9)))


if __name__ == "__main__":
    main()
