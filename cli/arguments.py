"""The commands and their flags. A pipeline command's flags are the fields of its settings."""

import argparse
from collections.abc import Collection, Sequence
from typing import Any, Literal, NoReturn, get_args, get_origin

from ..core import settings as models
from ..core.errors import unknown_name
from ..core.settings import flag

METAVARS = {
    "store": "PATH_OR_URL",
    "scheduler": "ADDRESS",
    "group_pattern": "REGEX",
    "out": "PATH",
    "merge_labels": "RULE",
}
PIPELINE: dict[str, tuple[str, type[models.Settings], tuple[str, ...]]] = {
    "demo": ("draw a small synthetic cytology set and run it all", models.ComparisonOptions, ()),
    "run": ("extract what is missing, then compare", models.RunSettings, ("data",)),
    "extract": ("run each backbone once per image, into the store", models.ExtractSettings, ("data",)),
    "compare": ("score every fusion with every classifier", models.CompareSettings, ("name",)),
    "predict": ("apply a comparison's winner to images", models.PredictSettings, ("results", "data")),
    "segment": ("outline the images classed as abnormal", models.SegmentSettings, ("results", "data")),
    "pretrain": ("train an encoder with SimCLR, without labels", models.PretrainSettings, ("data",)),
    "schedule": ("extract what is new on a timetable", models.ScheduleSettings, ("data",)),
}
TAKE_RECIPES = ("run", "extract", "compare", "schedule")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message.rstrip('.')}. See {self.prog} --help.\n")


def parse(arguments: Sequence[str] | None) -> tuple[str, dict[str, Any]]:
    """The command's handler as `module:function`, and the options that were given."""
    parser = _Parser(
        prog="fusebank",
        description="Extract deep features from medical images once, then compare fusions and classifiers "
        "without leaks. A research tool, not a medical device.",
    )
    _add_common(parser)
    parser.add_argument("--version", action="store_true", help="show the version")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, (summary, model, positional) in PIPELINE.items():
        command = _command(commands, name, summary, f"pipeline:{name}")
        if name in TAKE_RECIPES:
            command.add_argument(
                "--recipe", help="a paper's system, or a TOML file of settings; flags override it"
            )
        _add_fields(command, model, [field for field in model.model_fields if field != "store"], positional)
    listing = _command(
        commands, "list", "backbones, filters, fusions, classifiers and recipes", "catalogue:show"
    )
    listing.add_argument(
        "what", nargs="?", metavar="KIND_OR_RECIPE", help="one kind in full, or a recipe's TOML"
    )
    listing.add_argument("--recipe", dest="recipe", help="print a recipe's TOML, as a starting point")
    _add_store_commands(commands.add_parser("store", help="look after the feature store"))

    known, rest = parser.parse_known_args(arguments)
    options = vars(known)
    own = options.pop("parser", parser)
    if wrong := [word.partition("=")[0] for word in rest if word.startswith("--")]:
        own.error(str(unknown_name("option", wrong[0], own._option_string_actions)))
    if rest:
        own.error(f"{rest[0]} is one argument too many. Give a flag again for each value")
    if options.pop("version", False):
        return "catalogue:version", {}
    if "handler" not in options:
        own.print_help()
        own.exit(2)
    return options.pop("handler"), options


def _add_common(parser: argparse.ArgumentParser) -> None:
    _add_fields(parser, models.Settings, ["store"])
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _command(commands: Any, name: str, summary: str, handler: str) -> argparse.ArgumentParser:
    command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    command.set_defaults(handler=handler, parser=command)
    _add_common(command)
    return command


def _add_fields(
    parser: argparse.ArgumentParser,
    model: type[models.Settings],
    names: Collection[str],
    positional: Sequence[str] = (),
) -> None:
    """Values stay text here. The settings model converts and checks them."""
    for name in positional:
        parser.add_argument(name, metavar=name.upper(), help=model.model_fields[name].description)
    for name in [name for name in names if name not in positional]:
        field = model.model_fields[name]
        options: dict[str, Any] = {"dest": name, "help": field.description}
        if field.annotation is bool:
            spelled = flag(f"no_{name}" if field.default else name)
            parser.add_argument(spelled, action="store_false" if field.default else "store_true", **options)
            continue
        if isinstance(field.default, str | int | float):
            options["help"] += f" (default: {field.default})"
        if get_origin(field.annotation) is Literal:
            options |= {"choices": get_args(field.annotation), "type": type(field.default)}
        else:
            options["metavar"] = METAVARS.get(name, flag(name).rpartition("-")[2].upper())
        parser.add_argument(
            flag(name), action="append" if get_origin(field.annotation) is list else "store", **options
        )


def _add_store_commands(store: argparse.ArgumentParser) -> None:
    store.set_defaults(parser=store)
    _add_common(store)
    commands = store.add_subparsers(metavar="COMMAND")

    ls = _command(commands, "ls", "list the datasets", "store_listing:ls")
    ls.add_argument("name", nargs="?", metavar="NAME", help="list this dataset's versions")
    _command(commands, "verify", "read every file and check it", "store_commands:verify")

    compact = _command(
        commands, "compact", "merge small segments and clear leavings", "store_commands:compact"
    )
    compact.add_argument(
        "--grace", type=float, metavar="SECONDS", help="how old a file must be to be deleted (default: 3600)"
    )

    rm = _command(commands, "rm", "remove a dataset, or some of its views or images", "store_commands:remove")
    rm.add_argument("name", metavar="NAME", help="the dataset")
    rm.add_argument("--view", dest="views", action="append", metavar="VIEW", help="remove only this view")
    rm.add_argument(
        "--image",
        dest="images",
        action="extend",
        nargs="+",
        metavar="PATH",
        help="remove these images from every dataset",
    )
    rm.add_argument(
        "--group",
        dest="groups",
        action="append",
        metavar="GROUP",
        help="remove this group's images from every dataset",
    )

    sync = _command(commands, "sync", "copy what one store lacks from another", "store_commands:sync")
    sync.add_argument("source", metavar="FROM")
    sync.add_argument("target", metavar="TO")
    sync.add_argument("--dataset", "--name", metavar="NAME", help="only this dataset")

    export = _command(commands, "export", "write a dataset to HDF5 or Parquet", "store_commands:export")
    export.add_argument("name", metavar="NAME", help="the dataset, or NAME@VERSION")
    export.add_argument("--out", required=True, metavar="FILE", help="ends in .h5 or .parquet")

    imports = _command(
        commands, "import", "read an exported file, or features made elsewhere", "store_commands:import_"
    )
    imports.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="an exported file, a matrix a view, or a folder"
    )
    imports.add_argument("--name", help="name of the dataset (default: the first source's stem)")
    imports.add_argument("--manifest", metavar="FILE", help="table of labels and groups")
    _add_fields(imports, models.ExtractSettings, ["path_column", "label_column", "group_column", "replace"])
