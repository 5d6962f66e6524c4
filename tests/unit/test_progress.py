"""Progress bars are only for a terminal."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_bar_is_off_when_standard_error_is_redirected():
    """tqdm draws on anything unless it is given `disable=None`."""
    packages = ("dashboards", "detectors", "storage", "streams", "upstander")
    sources = {path: path.read_text() for name in packages for path in (ROOT / name).rglob("*.py")}
    bars = [
        (path.name, {keyword.arg: ast.unparse(keyword.value) for keyword in node.keywords})
        for path, source in sources.items()
        if "tqdm" in source
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "tqdm"
    ]
    assert bars and not [name for name, options in bars if not options.get("disable", "").endswith("None")]
