"""The manual agrees with the code. `python -m tests.unit.test_manual` rewrites docs/settings.md."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from inkgate_core.policy import Policy
from inkgate_core.reading import Reading
from inkgate_schemas.codec import Decoder
from inkgate_schemas.events import PenSamples
from inkgate_schemas.topics import TOPICS
from inkgate_streams.settings import (
    Connection,
    Delivery,
    Gateway,
    Keys,
    Lifetimes,
    Logs,
    Provider,
    Scoring,
    Worker,
)
from tests.manual import examples
from tests.programs import REPOSITORY
from tests.rig.processes import INKGATE, environment

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *REPOSITORY.glob("docs/*.md")]
TOP_FOLDERS = (
    ".ci",
    "clients",
    "core",
    "deploy",
    "docs",
    "examples",
    "schemas",
    "streams",
    "tests",
)
# The pages have their readers write these.
READERS_FILES = {"my_verifier.py"}
SETTINGS = REPOSITORY / "docs/settings.md"
GROUPS = {
    "Judging and enrolling": (Policy, Scoring),
    "Time-outs and expiry": (Lifetimes,),
    "Connecting": (Connection,),
    "A worker": (Worker,),
    "A gateway": (Gateway,),
    "Tokens": (Keys, Provider),
    "Giving commands": (Delivery,),
    "Reading files": (Reading,),
    "The log": (Logs,),
}


def settings_page():
    lines = [
        "# Settings\n",
        "Each setting is an option and a variable: `--pool-size 8` is `INKGATE_POOL_SIZE=8`.",
        "An option wins over a variable. `inkgate COMMAND --help` lists a command's options.",
    ]
    for title, groups in GROUPS.items():
        lines += [f"\n## {title}\n", "| Option | Default | Range | Meaning |", "|---|---|---|---|"]
        for field in (field for group in groups for field in msgspec.structs.fields(group)):
            meta = get_args(field.type)[1]
            bounds = {"from": meta.ge, "over": meta.gt, "to": meta.le}
            span = " ".join(f"{word} {n:g}" for word, n in bounds.items() if n is not None)
            default = {"None": "", "": "", "False": "off"}.get(
                str(field.default), f"`{field.default}`"
            )
            lines.append(
                f"| `--{field.name.replace('_', '-')}` | {default} | {span} | {meta.description} |"
            )
    return "\n".join(lines) + "\n"


def test_the_settings_page_is_current():
    assert SETTINGS.read_text("utf-8") == settings_page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, heading in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
            assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_path_that_a_page_names_exists(page):
    """A path may leave out its first folders, as `stages/quality.py` does."""
    text = re.sub(r"\]\([^)]*\)", "]", page.read_text("utf-8"))
    in_a_top_folder = rf"(?:{'|'.join(map(re.escape, TOP_FOLDERS))})/[\w./-]*"
    named = re.findall(rf"(?<![\w./-])({in_a_top_folder}|[\w/]+\.py\b)", text)
    missing = {path.rstrip("./") for path in named} - READERS_FILES - endings_of_paths()
    assert not missing


@cache
def endings_of_paths():
    paths = [
        Path(folder, name).relative_to(REPOSITORY).parts
        for top in TOP_FOLDERS
        for folder, folders, files in os.walk(REPOSITORY / top)
        if "node_modules" not in folder
        for name in (".", *folders, *files)
    ]
    return {"/".join(parts[start:]) for parts in paths for start in range(len(parts))}


def test_each_name_in_the_walkthrough_is_in_a_file_that_its_step_links():
    text = (REPOSITORY / "docs/walkthrough.md").read_text("utf-8")
    for step in re.findall(r"(?m)^\d+\. .*(?:\n +.*)*", text):
        linked = [REPOSITORY / path for path in re.findall(r"\]\(\.\./([^)]+)\)", step)]
        source = "".join(path.read_text("utf-8") for path in linked if path.is_file())
        names = set(re.findall(r"`([A-Za-z_]+)`", step)) - {topic.name for topic in TOPICS}
        assert {name for name in names if name not in source} == set()


@pytest.mark.parametrize("page", ["architecture", "formats", "quality"])
def test_an_example_that_checks_itself_runs(page):
    (example,) = examples(f"docs/{page}.md", "python")
    assert "assert" in example
    exec(example, {})


def test_the_command_gives_the_version_that_the_changelog_begins_with():
    newest = re.search(r"(?m)^## (.*)", (REPOSITORY / "CHANGELOG.md").read_text("utf-8"))[1]
    assert subprocess.check_output([*INKGATE, "--version"], text=True) == f"inkgate {newest}\n"


def test_the_example_event_is_valid():
    (example,) = examples("docs/tills.md", "json")
    assert Decoder(PenSamples).decode(example.encode()).user_id == "u17"


def test_the_replay_example_runs(tmp_path):
    example = examples("docs/tills.md", "sh")[-1]
    path = f"{Path(*INKGATE).parent}:/usr/bin:/bin"
    printed = subprocess.check_output(
        ["sh", "-e", "-c", example], cwd=tmp_path, env=environment(PATH=path), text=True
    )
    assert printed.count('"topic":"inkgate.quality"') == 20


if __name__ == "__main__":
    SETTINGS.write_text(settings_page(), "utf-8")
