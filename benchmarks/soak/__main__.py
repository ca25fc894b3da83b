"""Solves generated problems, certifies wrong candidates, and asks an oracle about both.

    python benchmarks/soak [--count 100000] [--first 0] [--kinds norms loss]

Each problem follows from its number, so ``--first N --count 1`` repeats a finding.
"false" is a claim that the oracle disproves, and "error" an unexpected exception.
"refused" is a SolverError on a well-scaled problem. On a badly scaled one, or from a
named solver, it counts as "declined", which alone leaves the exit status at 0.
"""

import argparse
from collections import Counter

from trials import KINDS, kind_of, outcomes

FAULTS = ["refused", "false", "error", "hang"]
COLUMNS = [("problems", outcome) for outcome in ["right", "declined", *FAULTS]]
COLUMNS += [("candidates", outcome) for outcome in ["right", "false"]]


def table(counts, seconds):
    names = [
        name if what == "problems" else f"{what}, {name}" for what, name in COLUMNS
    ]
    lines = [["kind", *names, "CPU s"], ["---"] + ["---:"] * (len(names) + 1)]
    for name, kinds in [*((kind, [kind]) for kind in KINDS), ("all", KINDS)]:
        cells = [sum(counts[kind, *column] for kind in kinds) for column in COLUMNS]
        lines.append([name, *cells, round(sum(seconds[kind] for kind in kinds))])
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    options = parser.parse_args()
    numbers = range(options.first, options.first + options.count)
    numbers = [number for number in numbers if kind_of(number) in options.kinds]
    counts, seconds = Counter(), Counter()
    for done, (number, results, spent) in enumerate(outcomes(numbers), 1):
        seconds[kind := kind_of(number)] += spent
        for what, outcome, message in results:
            counts[
                kind, what if outcome in ("right", "false") else "problems", outcome
            ] += 1
            if outcome in FAULTS:
                print(f"{number}, {outcome}. {message}", flush=True)
        if done % 2000 == 0 or done == len(numbers):
            print(table(counts, seconds), flush=True)
    return int(any(outcome in FAULTS for *_, outcome in counts))


if __name__ == "__main__":
    raise SystemExit(main())
