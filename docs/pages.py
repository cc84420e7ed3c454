"""Reading the manual's Markdown: each page's links, anchors and blocks of commands."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).resolve().parent.parent
SHELLS = ("sh", "bash", "shell", "console", "")  # a block with no language could be anything
_TESTED = re.compile(r"<!-- tested: (.+?) -->\s*")


@dataclass(frozen=True)
class Commands:
    """A block of shell commands."""

    line: int
    text: str
    tested_by: tuple[str, ...]  # from the comment above the block


def all_pages() -> list[Path]:
    return sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


@cache
def _blocks(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def _inlines(page: Path) -> list[Token]:
    return [child for block in _blocks(page) for child in block.children or ()]


def links(page: Path) -> list[str]:
    """Return the target of each link and picture."""
    return [str(target) for token in _inlines(page) if (target := token.attrGet("href") or token.attrGet("src"))]


def anchors(page: Path) -> set[str]:
    """Return the anchors that GitHub gives the page's headings."""
    counts: Counter[str] = Counter()
    for opening, heading in pairwise(_blocks(page)):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children or ())
            counts[re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")] += 1
    return {f"{name}-{repeat}" if repeat else name for name, count in counts.items() for repeat in range(count)}


def code_spans(page: Path) -> list[str]:
    return [token.content for token in _inlines(page) if token.type == "code_inline"]


def bold_texts(page: Path) -> list[str]:
    return [" ".join(text.split()) for text in re.findall(r"\*\*(.+?)\*\*", page.read_text("utf-8"), re.DOTALL)]


def listings(page: Path, language: str) -> list[str]:
    """Return the text of each fenced block in this language."""
    return [token.content for token in _blocks(page) if token.type == "fence" and token.info == language]


def commands(page: Path) -> Iterator[Commands]:
    for above, token in pairwise(_blocks(page)):
        if token.type in ("fence", "code_block") and token.info in SHELLS and token.map:
            tested = _TESTED.fullmatch(above.content.strip()) if above.type == "html_block" else None
            yield Commands(token.map[0] + 1, token.content, tuple(tested[1].split()) if tested else ())
