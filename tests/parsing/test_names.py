import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cashier.parsing.names import REASONS, Reason, compare_names

seeded = settings(derandomize=True, deadline=None, max_examples=300)


@pytest.mark.parametrize(
    ("legal_name", "bank_name"),
    [
        ("Contoh", "IBU CONTOH"),
        ("Contoh Satu", "CONTOH SATU, SDR"),
        ("Contoh Satu", "CONTOH SATU, TN."),
        ("Ir. H. Contoh Satu, S.E., M.M.", "BPK CONTOH SATU SE"),
        ("Contoh Ma'ruf André", "CONTOH MARUF ANDRE"),
        ("Ny. Contoh Satu", "NY CONTOH SATU"),
        ("Dana Maxx", "DANA MAXX"),
    ],
)
def test_titles_case_and_punctuation_do_not_spoil_a_match(legal_name, bank_name):
    assert compare_names(legal_name, bank_name).outcome == "match"


@pytest.mark.parametrize(
    ("legal_name", "bank_name", "reason"),
    [
        ("Siti Aminah", "ST. AMINAH", Reason.SPELLING),
        ("Ni Putu Ayu Lestari", "NI PT AYU LESTARI", Reason.SPELLING),
        ("Putu Ayu Lestari", "PT AYU LESTARI", Reason.SPELLING),
        ("Muhammad Rizki", "MUH. RIZQY", Reason.SPELLING),
        ("Moh. Rizki", "MHD RISKY", Reason.SPELLING),
        ("Rina Boru Nasution", "RINA BR NST", Reason.SPELLING),
        ("Mas'ud Hamid", "MAS UD HAMID", Reason.SPELLING),
        ("Hamid Mas'ud", "HAMID MAS UD", Reason.SPELLING),
        ("Budi Santoso", "BUDY SANTOSO", Reason.SPELLING),
        ("Anak Agung Gede Rai", "AA GD RAI", Reason.SPELLING),
        ("Siti Nurhasanah", "ST NUR HASANAH", Reason.SPELLING),
        ("Achmad Sjafei", "AHMAD SYAFII", Reason.SPELLING),
        ("Tjontoh Satoe", "CONTOH SATU", Reason.SPELLING),
        ("Contoh Satu", "SATU CONTOH", Reason.SPELLING),
        ("Contoh Satu", "C S", Reason.SPELLING),
        ("Contoh Satu Percobaan", "CONTOH S P", Reason.SPELLING),
        ("Santoso", "H. SANTOSO", Reason.SPELLING),
        ("Budi Santoso", "NY. BUDI SANTOSO", Reason.SALUTATION),
        ("Budi Santoso", "BUDI SANTOSO, NY", Reason.SALUTATION),
        ("Bambang Setiawan Putra", "BPK BAMBANG SETIAWAN", Reason.CUT),
        ("Muhammad Ardiansyah", "SDR MUHAMMAD ARDIAN", Reason.CUT),
        ("Contoh Satu Percobaan Panjang", "CONTOH SATU PERCOBAA", Reason.CUT),
        ("Muhammad Contoh Satu", "CONTOH SATU", Reason.FEWER_WORDS),
        ("Contoh Satu Percobaan", "CONTOH SATU PERCOBAAN LAIN", Reason.MORE_WORDS),
        ("Contoh Satu", "CONTOH SATU S H", Reason.MORE_WORDS),
        ("Contoh Satu", "CONTOH SATU BP", Reason.MORE_WORDS),  # initials, as of Bagus Pratama
        ("Contoh Satu", "CONTOH SATU MR", Reason.MORE_WORDS),
        ("Contoh Van Tuan", "CONTOH VAN", Reason.CUT),
        ("Contoh Satu", "CONTOH SATU TUAN", Reason.MORE_WORDS),
        ("Contoh", "CONTOH CONTOH", Reason.MORE_WORDS),
        ("Siti Nur Aminah", "SITI AMINAH BINTI YUSUF", Reason.MORE_WORDS),
        ("Contoh Satu", "CONTOH SATU QQ ORANG LAIN", Reason.JOINT),
        ("Contoh Satu Tiga", "ORANG LAIN / IBU CONTOH SATU", Reason.JOINT),
        ("Contoh Satu", "Cxxxxx Sxxx", Reason.MASKED),
        ("Contoh Satu", "CO***H S**U", Reason.MASKED),
        ("Siti Aminah", "DNID SITX AMIXXX", Reason.MASKED),
        ("Contoh Satu", "081234567890", Reason.NO_NAME),
        ("Contoh Satu", "GOPAY 0812****7890", Reason.NO_NAME),
        ("Contoh Satu", "", Reason.NO_NAME),
    ],
)
def test_a_name_that_may_be_the_customers_goes_to_staff_with_the_reason(legal_name, bank_name, reason):
    comparison = compare_names(legal_name, bank_name)
    assert (comparison.outcome, comparison.reason) == ("review", reason)
    assert reason in REASONS


@pytest.mark.parametrize(
    ("legal_name", "bank_name"),
    [
        ("Ni Contoh Satu", "I CONTOH SATU"),
        ("Contoh Satu", "Dxxx Txxxxx"),
        ("Contoh Satu", "CONTOH DUA"),
        ("Budi Santoso", "BUDI HARTONO"),
        ("Budi Santoso", "AGUS SANTOSO"),
        ("Siti Aminah", "SRI WAHYUNI"),
        ("Contoh Satu", "PT CONTOH SATU"),
        ("Contoh Satu", "CONTOH SATU, CV"),
        ("Contoh Satu", "DEMO TRADER QQ ORANG LAIN"),
    ],
)
def test_someone_elses_name_is_a_mismatch(legal_name, bank_name):
    assert compare_names(legal_name, bank_name).outcome == "mismatch"


@pytest.mark.parametrize(
    ("bank_name", "is_woman", "outcome"),
    [
        *(("IBU", False, "review"), ("IBU", True, "match"), ("NY.", True, "match"), ("BPK", True, "review")),
        *(("HJ.", False, "review"), ("HJ.", True, "match"), ("DRA.", False, "review"), ("DR. HJ", False, "review")),
    ],
)
def test_a_salutation_is_judged_by_the_customers_sex_where_it_is_known(bank_name, is_woman, outcome):
    assert compare_names("Dwi Lestari", f"{bank_name} DWI LESTARI", is_woman=is_woman).outcome == outcome


@pytest.mark.parametrize(
    ("legal_name", "sender", "reason"),
    [
        ("Contoh Satu Percobaan Panjang", "CONTOH SATU PERCOB", Reason.CUT_AT_LIMIT),
        ("Contoh Satu Empat Lima", "CONTOH SATU EMPAT", Reason.CUT_AT_LIMIT),  # the last character was a space
        ("Contoh Satu Percobaan", "CONTOH SATU PERCO", Reason.CUT),  # there was room for more
        ("Contoh Percobaan", "CONTOH PERCO, S.E.", Reason.CUT),
        ("Contoh Percobaan", "NY. CONTOH PERCOBA", Reason.SALUTATION),
    ],
)
def test_a_name_that_fills_a_known_length_is_told_from_one_that_is_just_shorter(legal_name, sender, reason):
    assert compare_names(legal_name, sender, cut_at=18).reason is reason


WORDS = (
    "Muhammad Siti Putu Ni I Ayu Budi Santoso Rizki Nasution Boru Joko Cahyo Yusuf Syarif Khairul Fitri Nur Dewi "
    "Hadi Sukarno Wahyu Eka Zainal Taufik Ramadan Simanjuntak Kusumawardani Abdul Sri Tan Lie Dana Utami Oktavia"
)
RESPELLINGS = [
    *(("U", "OE"), ("J", "DJ"), ("C", "TJ"), ("Y", "J"), ("I", "Y"), ("K", "Q"), ("F", "V"), ("F", "PH")),
    *(("Z", "S"), ("KH", "CH"), ("SY", "SH"), ("D", "DH"), ("T", "TH"), ("L", "LL"), ("MM", "M"), ("U", "O")),
]
words = st.sampled_from(WORDS.upper().split())
names = st.lists(words, min_size=1, max_size=5)
forms = st.sampled_from(["{}", "BAPAK {}", "{} SDRI", "{}, S.Kom", "IBU HJ. {}"])


@st.composite
def rewritten(draw, word):
    if draw(st.booleans()):
        return (
            word[0] + "".join(letter for letter in word[1:] if draw(st.booleans())) + draw(st.sampled_from(["", "."]))
        )
    return word.replace(*draw(st.sampled_from(RESPELLINGS)))


@seeded
@given(names, forms, st.data())
def test_an_abbreviation_or_respelling_of_ones_own_name_is_never_rejected_unseen(name, form, data):
    own, written = " ".join(name), " ".join(data.draw(rewritten(word)) for word in name)
    assert compare_names(own, form.format(written)).outcome != "mismatch"
    assert compare_names(written, form.format(own)).outcome != "mismatch"


@seeded
@given(names, words, forms, st.sampled_from(["replace", "add", "drop"]), st.booleans(), st.data())
def test_a_name_that_differs_in_a_whole_word_is_never_a_match(name, word, form, change, fills_the_field, data):
    at = data.draw(st.integers(0, len(name) - (change != "add")))
    other = name[:at] + ([] if change == "drop" else [word]) + name[at + (change != "add") :]
    written = form.format(" ".join(other))
    comparison = compare_names(" ".join(name), written, cut_at=len(written) if fills_the_field else None)
    assert other == name or comparison.outcome != "match"


def spelled_with(letters):
    return st.lists(st.text(letters, min_size=4, max_size=9), min_size=2, max_size=4).map(" ".join)


@seeded
@given(spelled_with("agiln"), spelled_with("ORSTUVW"), forms)
def test_a_title_changes_nothing_and_a_stranger_never_matches(name, stranger, form):
    assert compare_names(name, form.format(name.upper())).outcome == "match"
    assert compare_names(name, form.format(stranger)).outcome != "match"


@seeded
@given(st.text(), st.text("X* "))
def test_a_wholly_masked_name_goes_to_staff(text, mask):
    assert compare_names(f"Contoh {text}", mask).outcome == "review"
