"""Every link in the manual, and every page that the source names, leads somewhere."""

import re
from functools import cache
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from tests.support.paths import ROOT
from tests.support.source import PACKAGES

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    found = []
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            found.append(re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-"))
    return {f"{slug}-{n}" if (n := found[:index].count(slug)) else slug for index, slug in enumerate(found)}


def links(page):
    children = [child for token in tokens(page) for child in token.children or ()]
    targets = [child.attrs.get("href") or child.attrs.get("src") for child in children]
    return [unquote(target) for target in targets if target and not re.match(r"https?:", target)]


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = (page.parent / path).resolve() if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_and_anchor():
    every = [(page, link) for page in PAGES for link in links(page)]
    assert sum("#" in link for _, link in every) > 100
    assert [f"{page.name}: {link}" for page, link in every if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("link", ["no-such-page.md", "glossary.md#no-such-term", "#no-such-heading"])
def test_a_broken_link_is_noticed(link):
    assert not leads_somewhere(ROOT / "docs" / "farmer.md", link)


def test_the_readme_leads_to_every_page():
    linked = {(ROOT / link.partition("#")[0]).resolve() for link in links(ROOT / "README.md")}
    assert [page.name for page in PAGES if page not in linked and page.name != "README.md"] == []


def test_pages_that_the_source_names():
    files = [path for folder in (*PACKAGES, "scripts", "studies") for path in (ROOT / folder).rglob("*")]
    texts = {
        path: path.read_text(encoding="utf-8")
        for path in files
        if path.is_file() and path.suffix in (".py", ".toml", ".service", ".html", ".po", "")
    }
    named = [(path, link) for path, text in texts.items() for link in re.findall(r"docs/[\w.-]+\.md(?:#[\w-]+)?", text)]
    assert len(named) > 20
    assert [f"{path.name}: {link}" for path, link in named if not leads_somewhere(ROOT / "README.md", link)] == []


def test_files_that_the_manual_names():
    folders = "|".join((*PACKAGES, "scripts", "studies", "tests"))
    named = [
        (page.name, path)
        for page in PAGES
        if page.name != "CHANGELOG.md"
        for path in re.findall(rf"(?<![\w/.-])(?:{folders})/[\w/.*-]*\w(?![\w{{])", page.read_text(encoding="utf-8"))
    ]
    assert len(named) > 20
    assert [each for each in named if not any(ROOT.glob(each[1]))] == []
