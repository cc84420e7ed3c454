import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cashier.parsing.names import compare_names

seeded = settings(derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("legal_name", "bank_name", "outcome"),
    [
        ("Contoh", "IBU CONTOH", "match"),
        ("Contoh Satu", "CONTOH SATU, SDR", "match"),
        ("Ir. H. Contoh Satu, S.E., M.M.", "BPK CONTOH SATU SE", "match"),
        ("Contoh Ma'ruf André", "CONTOH MARUF ANDRE", "match"),
        ("Contoh Satu Percobaan Panjang", "CONTOH SATU PERCOBAA", "match"),
        ("Contoh Satu Percobaan Panjang", "CONTOH SATU PERCOBAAN, S.E.", "review"),
        ("Contoh Satu Percobaan", "CONTOH SATU", "review"),
        ("Contoh Satu Percobaan", "CONTOH S P", "review"),
        ("Contoh Satu Percobaan", "CONTOH SATU PERCOBAAN LAIN", "review"),
        ("Muhammad Contoh", "MOH. CONTOH", "review"),
        ("Tjontoh Satoe", "CONTOH SATU", "review"),
        ("Contoh", "CONTOH CONTOH", "review"),
        ("Contoh Satu", "SATU CONTOH", "review"),
        ("Ni Contoh Satu", "I CONTOH SATU", "mismatch"),
        ("Contoh Satu", "Cxxxxx Sxxx", "review"),
        ("Contoh Satu", "CO***H S**U", "review"),
        ("Contoh Satu", "CONTOH SATU QQ ORANG LAIN", "review"),
        ("Contoh Satu", "", "review"),
        ("Contoh Satu", "Dxxx Txxxxx", "mismatch"),
        ("Contoh Satu", "CONTOH DUA", "mismatch"),
        ("Contoh Satu", "C S", "mismatch"),
        ("Contoh Satu", "PT CONTOH SATU", "mismatch"),
        ("Contoh Satu", "DEMO TRADER QQ ORANG LAIN", "mismatch"),
    ],
)
def test_names_are_compared_as_banks_write_them(legal_name, bank_name, outcome):
    assert compare_names(legal_name, bank_name) == outcome


def names(letters):
    return st.lists(st.text(letters, min_size=4, max_size=9), min_size=1, max_size=4).map(" ".join)


@seeded
@given(names("acegiln"), names("ORSTUVW"), st.sampled_from(["{}", "BAPAK {}", "{} SDRI", "{}, S.Kom"]))
def test_a_title_changes_nothing_and_a_stranger_never_passes(name, stranger, form):
    assert compare_names(name, form.format(name.upper())) == "match"
    assert compare_names(name, form.format(stranger)) == "mismatch"


@seeded
@given(st.text(), st.text("X* "))
def test_a_wholly_masked_name_never_matches(text, mask):
    assert compare_names(f"Contoh {text}", mask) == "review"
