"""The examples in the README and the docs."""

import os
import re

from harness import BINARY, ROOT

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# Commands that build, test or time Ingot itself, and so are given in its checkout.
IN_THE_CHECKOUT = r"make |(\w+=\S+ )+(build/|\.venv/)"


def blocks(page, language):
    """The fenced blocks of a language, or without one the indented lines."""
    text = PAGES[page].read_text()
    if language:
        return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)
    return re.findall(r"^    (\S.*)", re.sub(r"^```.*?^```", "", text, flags=re.M | re.S), re.M)


def commands(page):
    return [line for line in blocks(page, "") if not re.match(IN_THE_CHECKOUT, line)]


def commands_in_the_checkout():
    lines = (line.partition("#")[0].strip() for page in PAGES for line in blocks(page, ""))
    return [line for line in lines if re.match(IN_THE_CHECKOUT, line)]


def with_ingot(*folders):
    """An environment that finds the program, and whatever is in these folders."""
    return {**os.environ, "PATH": ":".join(map(str, [*folders, BINARY.parent, os.environ["PATH"]]))}
