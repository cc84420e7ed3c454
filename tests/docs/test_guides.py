"""The staff's guides, as Kasir serves them."""

import re
import tomllib

import pytest

from admin.guides import FOLDER, GUIDES
from cashier.web.language import LANGUAGES
from docs import pages
from tests.support.people import new_staff


def test_each_staff_page_links_to_its_own_guide(scene, sender):
    addresses = [each for each in scene.addresses("GET") if re.match(r"/admin(?!/guides)", each.rule)]
    administrator, guides = sender(scene.reader_of(addresses[0])), {}
    for address in addresses:
        response = administrator.send("GET", address.path)
        if response.status_code == 200 and response.mimetype == "text/html":
            guides[address.rule] = re.search(r'class="guide-link" href="/admin/guides/?(.*?)"', response.text)[1]
    assert [rule for rule, name in guides.items() if name not in GUIDES] == [], "add its section to admin/guides.py"
    assert set(guides.values()) == set(GUIDES)
    assert (guides["/admin"], guides["/admin/bank"]) == ("morning", "bank-statement")


@pytest.mark.parametrize(("language", "title"), [("en", "Start the morning"), ("id", "Tugas pagi")])
def test_support_reads_every_guide_in_their_language_and_each_link_leads_to_a_guide(sign_in, language, title):
    client = sign_in(new_staff("support"), language=language)
    listed = {link["href"]: link.text for link in client.visit("/admin/guides").page.select("main li a")}
    assert listed["/admin/guides/morning"] == title
    assert len(listed) == len(GUIDES)
    for path, name in listed.items():
        page = client.visit(path).page
        assert page.h1.text == name
        assert page.select("main ol li")
        assert {f"/admin/guides/{link['href']}" for link in page.select("main .panel a")} <= listed.keys()
    client.get("/admin/guides/glossary", expect=404)


def test_each_guide_has_the_same_outline_and_links_in_indonesian():
    def outline(page):
        return re.findall(r"^(?:#+|\d+\.|-|\|)(?= )", page.read_text(), re.MULTILINE), pages.links(page)

    assert {page.stem for page in FOLDER.glob("*.md")} == set(GUIDES)
    for locale in LANGUAGES.keys() - {"en"}:
        for name in GUIDES:
            assert outline(FOLDER / locale / f"{name}.md") == outline(FOLDER / f"{name}.md"), name


def test_the_wheel_includes_the_guides():
    wheel = tomllib.loads((pages.ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert FOLDER.relative_to(pages.ROOT).as_posix() in wheel["only-include"]
