"""`upstander learn`, and the comparison that `upstander evaluate` makes on a team's own labels."""

import asyncio
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.cli.output import warn
from upstander.cli.reading import reads_files
from upstander.core.errors import UpstanderError
from upstander.core.example import Example, Trial
from upstander.core.read_options import ReadOptions
from upstander.core.settings import Settings, load_settings
from upstander.core.trial_wording import describe_trial

if TYPE_CHECKING:
    from detectors.models.adapter import Adapter

_SWAPPED = (
    "are 1 and 0 swapped? 1 is for abusive and 0 for not, but most posts labelled 1 look harmless, "
    "and most labelled 0 look abusive."
)
Labelled = Annotated[
    Path | None,
    typer.Argument(metavar="[FILE]", help="Posts with `text` and `label`: 1 for abusive, 0 for not."),
]


@reads_files
def learn(
    out: Annotated[Path, typer.Option(help="The folder to write, for UPSTANDER_MODELS.")],
    reading: ReadOptions,
    file: Labelled = None,
    offer: Annotated[
        bool, typer.Option("--offer", help="Also offer it in the console, to try and promote.")
    ] = False,
    trust_labels: Annotated[
        bool, typer.Option("--trust-labels", help="Learn from a file even if its 1 and 0 look swapped.")
    ] = False,
) -> None:
    """Learn from a labelled file, or else from moderators' stored corrections and decisions."""
    from detectors.models.catalogue import ADAPTER, NAMES, UNBUNDLED, own

    settings = load_settings()
    if out.is_file() or (out.is_dir() and any(out.iterdir()) and not (out / ADAPTER).is_dir()):
        raise UpstanderError(f"{out} already holds something else. Choose another --out.")
    if offer:
        settings.database_address()  # a missing address should not wait for the learning
    examples = examples_of(file, reading, settings)
    from detectors.detector import Detector
    from detectors.learning.learn import learn as learn_from
    from detectors.learning.learn import look_swapped, taught_words
    from detectors.models.description import write_description

    detector = Detector(settings)
    if file and not trust_labels and look_swapped(detector, examples):
        raise UpstanderError(
            f"{file}: {_SWAPPED} Nothing was written. If the labels are right, pass --trust-labels."
        )
    warn(f"Learning from {sum(example.abusive is not None for example in examples):,} examples.")
    adapter, trial = learn_from(detector, examples)
    if trial.unread:
        warn(f"Left out, as they are not in Chinese or English: {trial.unread:,}.")
    if adapter is None:
        raise UpstanderError(f"{describe_trial(trial)} Nothing was written.")
    if trial.verdict == "too_close" and trial.wrong_before > trial.examples / 2:
        warn(
            "Most of these examples are errors. Add posts that were judged rightly, to show what would break."
        )
    if words := taught_words(detector, adapter, examples):
        warn(f"These now count against a post: {', '.join(words)}. Check that none is a name or harmless.")
    for name in {*NAMES, *UNBUNDLED} - {ADAPTER}:  # it was learnt over these, and needs them
        if (folder := own(name, settings)) and folder != (out / name).absolute():
            shutil.copytree(folder, out / name, dirs_exist_ok=True)
    (out / ADAPTER).mkdir(parents=True, exist_ok=True)
    write_description(out / ADAPTER, adapter)
    if offer:
        asyncio.run(_offer(settings, adapter, trial))
    print(f"{describe_trial(trial)}\n{adapter.version} is in {out}. To use it, set UPSTANDER_MODELS={out}")


def compare_models(file: Path | None, reading: ReadOptions, folders: Sequence[Path]) -> str:
    from detectors.models.catalogue import NAMES, UNBUNDLED

    settings = load_settings()
    for folder in folders:
        if not any((folder / name).is_dir() for name in NAMES + UNBUNDLED):
            raise UpstanderError(f"{folder} holds no model. Pass a folder that `upstander learn` wrote.")
    if folders and not file:
        warn("These figures flatter a model that learnt from the same decisions.")
    examples = [example for example in examples_of(file, reading, settings) if example.abusive is not None]
    from detectors.detector import Detector
    from detectors.learning.comparison import compare
    from detectors.learning.learn import look_swapped

    installed = Detector(settings)
    if file and look_swapped(installed, examples):
        warn(f"{file}: {_SWAPPED}")
    others = {
        str(folder): Detector(settings.model_copy(update={"models": folder.absolute()})) for folder in folders
    }
    return compare({"installed": installed, **others}, examples)


def examples_of(file: Path | None, reading: ReadOptions, settings: Settings) -> list[Example]:
    if file:
        from detectors.learning.labelled import read_examples

        if not file.is_file():
            raise UpstanderError(f"{file} is not a file")
        return read_examples(file, reading)
    from storage.learning import examples
    from storage.schema import current

    async def stored() -> list[Example]:
        async with current(settings.database_address(), snapshot=True) as connection:
            return await examples.stored(connection)

    found = asyncio.run(stored())
    if not any(example.abusive is not None for example in found):
        raise UpstanderError(
            "Moderators have corrected no flag and decided no bullying yet. Pass a FILE instead."
        )
    return found


async def _offer(settings: Settings, adapter: "Adapter", trial: Trial) -> None:
    from storage.learning import adapters
    from storage.schema import current

    async with current(settings.database_address()) as connection:
        number = await adapters.request(connection, None)
        weights = adapter.model_dump(mode="json")
        if await adapters.finish(connection, number, trial, adapter.version, weights) == adapters.State.EMPTY:
            warn(f"The console already lists {adapter.version}, so it is not offered again.")
