"""Small files that would cost gigabytes, and damaged ones. They are read with memory and time capped."""

import gzip
import io
import json
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl

SAMPLES = Path(__file__).parents[1] / "samples"
READER = """
import json, resource, sys
import openpyxl, psutil
from upstander.core.errors import UpstanderError
from upstander.feeds.feed import Feed
most = psutil.Process().memory_info().vms + (300 << 20)
resource.setrlimit(resource.RLIMIT_AS, (most, most))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for name in sys.argv[1:]:
    try:
        print(json.dumps(sum(1 for _ in Feed([name], lambda _: None))))
    except UpstanderError as error:
        print(json.dumps(str(error)))
"""


def read(folder, files):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    done = subprocess.run([sys.executable, "-c", READER, *files], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, (list(files)[done.stdout.count("\n")], done.stderr)
    return dict(zip(files, map(json.loads, done.stdout.splitlines()), strict=True))


def workbook(change):
    """A workbook with one post, whose parts `change` may rewrite."""
    book, saved, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in (["id", "text"], ["1", "hello"]):
        book.active.append(row)
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)))
        new.writestr("xl/media/image1.png", random.Random(0).randbytes(300_000))
    return changed.getvalue()


def with_rows(rows):
    return workbook(lambda part: part.replace(b"</sheetData>", rows + b"</sheetData>"))


def test_small_files_that_would_exhaust_the_reader_are_refused_with_the_cause(tmp_path):
    cases = {
        "nested.json": (b"[" * 200_000, "nested over"),
        "string.json.gz": (gzip.compress(b'[{"text": "' + b"a" * 10**8 + b'"}]', 1), "too large"),
        "lists.json.gz": (gzip.compress(b'[{"a": [' + b"[]," * 10**7 + b"[]]}]", 1), "too large"),
        "far.xlsx": (with_rows(b'<row r="2000000000"><c r="A1"/></row>'), "more rows"),
        "wide.xlsx": (with_rows(b"<row>" + b"<c/>" * 15_000_000 + b"</row>"), "unpacks"),
        "less-wide.xlsx": (with_rows(b"<row>" + b"<c/>" * 2_000_000 + b"</row>"), "columns"),
        "sparse.xlsx": (with_rows(b'<row><c r="XFD3"/></row>' * 100_000), "spread"),
        "styles.xlsx": (
            workbook(lambda p: p.replace(b"</cellXfs>", b"<xf/>" * 10**6 + b"</cellXfs>")),
            "styles",
        ),
        "sheets.xlsx": (
            workbook(lambda p: p.replace(b"</sheets>", b'<sheet r:id="rId1"/></sheets>')),
            "twice",
        ),
        "blank.csv.gz": (gzip.compress(b"id,text" + b"\n" * 10**8), "empty or repeated"),
        "zipped.xlsx.gz": (gzip.compress(b"PK\x03\x04" + bytes(200 << 20), 1), "plain file"),
        "wide.csv": (b"text" + b"".join(b",c%d" % n for n in range(9000)) + b"\nhi" * 10**5, "columns"),
    }
    files = {name: data for name, (data, _) in cases.items()}
    results = read(tmp_path, files | {"sound.xlsx": with_rows(b'<row r="5000"><c r="XFD5000"/></row>')})
    assert results.pop("sound.xlsx") == 1
    assert {name: result for name, result in results.items() if cases[name][1] not in str(result)} == {}


def test_a_damaged_file_is_read_or_refused_but_never_crashes_the_reader(tmp_path):
    chance = random.Random(0)
    marks = [
        b'"',
        b"[",
        b"{",
        b"}",
        b",",
        b"\n",
        b"\0",
        b"\xff",
        b"9" * 30,
        b"1e999",
        b"\\ud800",
        b"<",
        b"-1",
    ]

    def damaged(data):
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data = (
                data[:at] + chance.choice([*marks, data[at : at + 40] * 3]) + data[at + chance.randrange(9) :]
            )
        return data

    samples = [path for path in sorted(SAMPLES.glob("*.*")) for _ in range(40)]
    files = {f"{n}{path.suffix}": damaged(path.read_bytes()) for n, path in enumerate(samples)}
    files |= {
        f"{n}.xlsx": workbook(lambda part: damaged(part) if chance.random() < 0.15 else part)
        for n in range(60)
    }
    files |= {f"{n}.jsonl.gz": damaged(gzip.compress(samples[0].read_bytes(), mtime=0)) for n in range(20)}
    assert {type(result) for result in read(tmp_path, files).values()} == {int, str}
