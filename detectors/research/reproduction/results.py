"""Running a table, and writing it with its chart."""

from detectors.research.reproduction.cascade import on_roles
from detectors.research.reproduction.cold import on_cold
from detectors.research.reproduction.study import Study
from detectors.research.reproduction.tables import Table
from detectors.research.reproduction.vote import on_olid
from upstander.core.errors import UpstanderError

_METHODS = {"cold": on_cold, "vote": on_olid, "cascade": on_roles}


def reproduce(name: str, table: Table, study: Study) -> str:
    """Returns the Markdown."""
    for preset in table.rows:  # a bad change should not wait for hours of training
        study.recipes(preset, table.changes)
    try:
        study.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UpstanderError(f"{study.out} cannot be written: {error.strerror}") from error
    findings = _METHODS[table.method](study, table)
    findings.draw(table.title, study.out / f"{name}.png")
    runs = "One run" if study.repeats == 1 else f"The mean and standard deviation of {study.repeats} runs"
    made = f"{runs}, from seed {study.seed}: `{study.command}`"
    text = "\n\n".join([f"# {table.title}", made, *findings.sections, f"![{table.title}]({name}.png)"])
    (study.out / f"{name}.md").write_text(text + "\n", "utf-8")
    if not findings.ran:
        raise UpstanderError(f"No system of {name} could be run: its encoders could not be fetched.")
    return text
