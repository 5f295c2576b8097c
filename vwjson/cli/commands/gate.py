"""`vwjson gate`."""

import argparse
from collections.abc import Callable
from typing import NamedTuple

from vwjson.cli.arguments import create_command_parser
from vwjson.cli.reporting import EXIT_SUCCESS
from vwjson.errors import escape_unprintable
from vwjson.gate import Meta, install, serve, train
from vwjson.gate.linear import HASHING, MODEL_SUFFIX, LinearModel
from vwjson.gate.training import DEFAULT_C, DEFAULT_HOLDOUT

_DESCRIPTION = "Run as a backend of GATE's Learning Framework. Each action has its own --help."
_MODEL_HELP = f"a path prefix: the model file is MODEL{MODEL_SUFFIX}"


def main(argv: list[str]) -> int:
    examples = "\n".join(action.example for action in _ACTIONS.values())
    parser = create_command_parser("gate", _DESCRIPTION, examples)
    parser.add_argument("action", choices=_ACTIONS)
    action_name = parser.parse_args(argv[:1]).action
    action = _ACTIONS[action_name]
    action_parser = create_command_parser(f"gate {action_name}", action.description, action.example)
    action.handler(action_parser, argv[1:])
    return EXIT_SUCCESS


def _run_install(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("directory", metavar="DIR", help="the dataDirectory that is set in GATE")
    parser.add_argument("--overwrite", action="store_true", help="replace other scripts in DIR")
    args = parser.parse_args(argv)
    directory = install(args.directory, overwrite=args.overwrite)
    print(
        f"Installed in {escape_unprintable(str(directory))}. "
        "In GATE, choose PytorchWrapper_CL_DR or PytorchWrapper_SEQ_DR."
    )


def _run_train(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument(
        "meta", metavar="META", help="NAME.meta.json, with NAME.data.json in the same directory"
    )
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument(
        "-C",
        type=float,
        default=DEFAULT_C,
        help="the inverse regularization strength (default: %(default)s)",
    )
    parser.add_argument(
        "--holdout",
        type=float,
        default=DEFAULT_HOLDOUT,
        metavar="SHARE",
        help="the fraction of instances to measure accuracy on; 0 for none (default: %(default)s)",
    )
    args = parser.parse_args(argv)
    trained = train(args.meta, args.model, c=args.C, holdout=args.holdout, progress=True)
    for column in trained.model.meta.columns:
        if column.training_only:
            print(f"Left out {escape_unprintable(column.name)}: GATE fills it only in training")
    if trained.accuracy is None:
        print("Held-out accuracy: not measured")
    else:
        print(f"Held-out accuracy: {trained.accuracy:.3f} on {trained.held_out:,} labels")
    print(
        f"Trained on all {trained.instances:,} instances: "
        f"{escape_unprintable(args.model + MODEL_SUFFIX)}"
    )


def _run_apply(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("meta", metavar="META", help="the meta file that MODEL was trained with")
    parser.add_argument("wrapper", nargs="?", metavar="WRAPPER", help="passed by GATE; ignored")
    args = parser.parse_args(argv)
    meta = Meta.load(args.meta)
    serve(LinearModel.load(args.model, meta), meta, "batch", **HASHING._asdict())


class _Action(NamedTuple):
    handler: Callable[[argparse.ArgumentParser, list[str]], None]
    description: str
    example: str


_ACTIONS = {
    "install": _Action(
        _run_install,
        "Write the train and apply scripts that GATE runs for its PytorchWrapper algorithms.",
        "vwjson gate install tagger/",
    ),
    "train": _Action(
        _run_train,
        "Fit a linear model on an export, and report its accuracy on held-out instances.",
        "vwjson gate train tagger/crvd.meta.json tagger/FileJsonPyTorch.model -C 3",
    ),
    "apply": _Action(
        _run_apply,
        "Write a prediction for each line of standard input, until STOP or the end of the input.",
        "vwjson gate apply tagger/FileJsonPyTorch.model tagger/crvd.meta.json",
    ),
}
