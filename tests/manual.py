"""Reads the manual's pages, and the command's help.

A code block holds shell commands. If any line begins with "$ ", only those are commands, and the
rest is what they print. Three kinds of block are not run:

- one that is fenced with a language other than sh, such as ```text or ```c;
- one that begins with "mpitrace: ", which is a message;
- one that follows a comment such as <!-- not run: needs Slurm -->.

Commands may take for granted app.c, app.o, app and app.py, examples/, PREFIX, and a run that is
called RUN, first or mpitrace-app-NUMBER. Options in brackets are left out.
"""

import re
import textwrap
from dataclasses import dataclass

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?P<marked>^<!-- not run: .+ -->\n\n?)?"
                   r"(?:^```(?P<language>\w*)\n(?P<fenced>(?:.*\n)*?)```$"
                   r"|(?<=\n\n)(?P<indented> {4}.*\n(?:\n* {4}.*\n)*))", re.M)


@dataclass
class Block:
    line: int
    script: str
    runs: bool


def blocks_of(page):
    """Those that hold commands."""
    text = page.read_text()
    for match in BLOCK.finditer(text):
        script = textwrap.dedent(match["fenced"] or match["indented"] or "").replace("\\\n", "")
        if match["language"] in (None, "", "sh") and not script.startswith("mpitrace: "):
            script = "\n".join(re.findall(r"^\$ (.*)", script, re.M)) or script
            yield Block(text.count("\n", 0, match.start()) + 1, script, not match["marked"])


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def spans_of(page):
    """What stands in backticks."""
    return [" ".join(span.replace("\\|", "|").split())
            for span in re.findall(r"`([^`]+)`", prose_of(page))]


def anchors_of(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose_of(page), re.M)}


def options_in(text):
    """The long ones."""
    return set(re.findall(r"(?<![\w,-])--[a-z][\w-]*", text))


def commands_of(mpi):
    listing = re.search(r"^Commands:\n((?:.+\n)+)", mpi.mpitrace("--help").stdout, re.M)[1]
    commands = re.findall(r"^  (\w+)", listing, re.M)
    assert {"run", "merge", "stats"} <= set(commands)
    return commands
