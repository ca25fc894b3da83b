"""The ``lassolda`` command. Each subcommand imports what it needs, so help is quick."""

import sys
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence
from typing import Any

_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    # Reports hold α and ×, which not every console's encoding has.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    options = vars(_parser().parse_args(arguments))
    try:
        return options.pop("run")(**options)
    except (OSError, ValueError) as error:
        print(f"lassolda: {error}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED


def _demo() -> int:
    from ._demo import run

    run()
    return 0


def _export(folder: str, problems: Sequence[Any] = (None,), **options: Any) -> int:
    from .testing import export_cases, reference_cases

    lists = (reference_cases(name, **options) for name in dict.fromkeys(problems))
    cases = [case for found in lists for case in found]
    print(
        f"The {len(cases)} cases and their answers are in {export_cases(folder, cases)}"
    )
    return 0


def _check(**options: Any) -> int:
    from .testing import check_answers

    report = check_answers(**options)
    print(report)
    return 0 if report.passed else _FAILED


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="lassolda", description="Sparse linear discriminant analysis."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, summary: str, details: str = "") -> ArgumentParser:
        added = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}. {details}",
            argument_default=SUPPRESS,
        )
        added.set_defaults(run=run)
        return added

    command("demo", _demo, "fit the three methods to real data")
    export = command(
        "export",
        _export,
        "write the reference cases and their true answers",
        "They go to DIR/cases.json. No file is ever overwritten.",
    )
    export.add_argument("folder", metavar="DIR", help="created if need be")
    export.add_argument(
        "--problem",
        dest="problems",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="lasso, dantzig and greedy, which are the default, or elastic-net, group, "
        "sparse-group, fused and slope",
    )
    export.add_argument(
        "--path", action="store_true", help="give each case many values of alpha"
    )
    export.add_argument(
        "--n-classes", type=int, metavar="K", help="the number of classes (2)"
    )
    check = command(
        "check",
        _check,
        "grade a solver's answers to the exported cases",
        f"The exit status is 0 if all pass, {_FAILED} if any fails, and {_BAD_INPUT} "
        "if a file cannot be read.",
    )
    check.add_argument("folder", metavar="DIR", help="export's folder, or its file")
    check.add_argument(
        "answers",
        metavar="ANSWERS",
        help='a JSON file: {"format": "lassolda-answers", "version": 2, "answers": '
        '{"lasso/by-hand": [0.4659, 0.0142, 0], ...}}',
    )
    check.add_argument(
        "--tol", type=float, help="largest objective error and violation (1e-8)"
    )
    check.add_argument(
        "--coef-tol", type=float, help="largest coefficient error (1e-4)"
    )
    check.add_argument(
        "--strict-support",
        action="store_true",
        help="fail a case whose support is wrong, however small the entries",
    )
    return parser
