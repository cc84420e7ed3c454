import click
import pytest
from babel.support import Translations

from translations.catalogues import compile_catalogues
from translations.check import GLOSSARY, find_problems, find_retired_terms, retired_terms, used_strings

PAY = 'msgid "Pay %(amount)s"\nmsgstr "Bayar %(amount)s"\n'


def write_catalogues(folder, **catalogues):
    (folder / "id").mkdir(exist_ok=True)
    for area, text in catalogues.items():
        (folder / "id" / f"{area}.po").write_text(text, encoding="utf-8")


def problems(folder):
    return "\n".join(find_problems(folder, used_strings([folder]), report_unused=True))


def test_area_catalogues_are_merged_into_one(tmp_path):
    days = 'msgid "%(num)s day"\nmsgid_plural "%(num)s days"\nmsgstr[0] "“%(num)s hari”"\n'
    write_catalogues(tmp_path, deposits=PAY, plans=days + '\nmsgctxt "verb"\nmsgid "Open"\nmsgstr "Buka"\n')
    compile_catalogues(tmp_path)
    indonesian = Translations.load(tmp_path, ["id"])
    assert indonesian.gettext("Pay %(amount)s") == "Bayar %(amount)s"
    assert indonesian.ngettext("%(num)s day", "%(num)s days", 3) == "“%(num)s hari”"
    assert indonesian.pgettext("verb", "Open") == "Buka"
    assert Translations.load(tmp_path, ["en"]).gettext("Pay %(amount)s") == "Pay %(amount)s"


@pytest.mark.parametrize(
    ("catalogues", "problem"),
    [
        ({}, 'msgid "Pay %(amount)s"\nmsgstr ""'),
        ({"one": PAY.replace("Bayar %(amount)s", "")}, "empty"),
        ({"one": PAY.replace("Bayar %(amount)s", "Bayar %(jumlah)s")}, "placeholders differ"),
        ({"one": PAY.replace("Bayar", "100% bayar")}, "placeholders differ"),
        ({"one": PAY, "two": PAY.replace("Bayar", "Lunasi")}, "but 'Bayar %(amount)s' in one.po"),
        ({"one": PAY + "\n" + PAY.replace("Bayar", "Lunasi")}, "but 'Bayar %(amount)s' in one.po"),
        ({"one": PAY + '\nmsgid "Old"\nmsgstr "Lama"\n'}, "nothing uses 'Old'"),
    ],
)
def test_the_check_names_each_kind_of_fault(tmp_path, catalogues, problem):
    (tmp_path / "form.py").write_text('label = _l("Pay %(amount)s")\n')
    write_catalogues(tmp_path, **catalogues)
    assert problem in problems(tmp_path)


def test_trimmed_template_blocks_and_library_strings_pass(tmp_path):
    (tmp_path / "page.html").write_text("{% trans %}\n  Pay\n  {{ amount }}\n{% endtrans %}")
    write_catalogues(tmp_path, deposits=PAY, security='msgid "Login"\nmsgstr "Masuk"\n')
    assert problems(tmp_path) == ""


@pytest.mark.parametrize(
    ("translation", "found"),
    [
        ("Klien membayar", ["'klien'. Use 'nasabah'"]),
        ("Unggah filenya ke layanan bantuan", ["'file'. Use 'berkas'", "'layanan bantuan'. Use 'layanan nasabah'"]),
        ("Nasabah membuka %(file)s di /api/event dengan EVENT_URL", []),
    ],
)
def test_a_term_that_the_glossary_retires_is_named_with_its_replacement(tmp_path, translation, found):
    write_catalogues(tmp_path, one=f'msgid "Text"\nmsgstr "{translation}"\n')
    named = find_retired_terms(tmp_path, retired_terms(GLOSSARY.read_text(encoding="utf-8")))
    assert [problem.partition("retires ")[2] for problem in named] == found


def test_a_glossary_without_retired_terms_fails_the_check():
    with pytest.raises(click.ClickException, match="no table"):
        retired_terms("# Glossary")
