"""The manual's links lead somewhere, and its indexes have every command and method."""

import re
from importlib import import_module
from pkgutil import iter_modules

import pytest
from markdown_it import MarkdownIt

import gateway.api
from gateway.api.declaration import Method
from gateway.cli.main import SUMMARIES
from tests.harness import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def links(page):
    """The targets of the links and images that stay within the project."""
    inline = [child for token in tokens(page) for child in token.children or ()]
    targets = [each.attrGet("href") or each.attrGet("src") for each in inline]
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    headings = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, target):
    path, _, anchor = target.partition("#")
    file = page.parent / path if path else page
    return file.exists() and (not anchor or anchor in anchors(file))


def quoted_in(name):
    return set(re.findall(r"`(\w+)`", (ROOT / "docs" / name).read_text()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    assert [target for target in links(page) if not resolves(page, target)] == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / target.partition("#")[0] for target in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) - linked == set()


def test_every_command_is_listed():
    assert SUMMARIES.keys() - quoted_in("commands.md") == set()


def test_every_method_is_listed():
    modules = [import_module(f"gateway.api.{each.name}") for each in iter_modules(gateway.api.__path__)]
    methods = {each.name for module in modules for each in vars(module).values() if isinstance(each, Method)}
    assert "mine" in methods
    assert methods - quoted_in("protocol.md") == set()


def test_every_file_that_the_architecture_names_exists():
    files = [*(ROOT / "gateway").rglob("*"), *(ROOT / "tests").rglob("*.py")]
    paths = tuple(file.as_posix() + "/" * file.is_dir() for file in files)
    named = re.findall(r"`([\w/]+(?:\.py|\.toml|/))`", (ROOT / "docs/architecture.md").read_text())
    assert "findings/alerts/monitor.py" in named
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []
