"""The statement readers, on files written out here in each bank's own form."""

from datetime import date
from decimal import Decimal
from io import BytesIO
from random import Random

import pytest

from cashier.bank.files import reading
from cashier.core.errors import Refused
from cashier.gateways.bank.parties import party_in

BCA_BUSINESS = """\
"Informasi Rekening - Mutasi Rekening"," "," "," "," ",

"No. rekening : 0000000001"
"Nama : CONTOH BERJANGKA PT"
"Periode : 31/12/2024 - 02/01/2025"
"Kode Mata Uang : Rp"
"Tanggal Transaksi","Keterangan","Cabang","Jumlah","Saldo"
"31/12","TRSF E-BANKING CR 3112/FTSCY/WS95031 1500123.00  DEP0001  NASABAH CONTOH ","0000","1,500,123.00 CR","11,500,123.00"
"02/01","BIAYA ADM","0000","30,000.50 DB","11,470,122.50"
"PEND","SETORAN TUNAI","0000","100.00 CR","11,470,222.50"
"Saldo Awal : 10,000,000.00"
"Mutasi Debet : 30,000.50","1"
"Mutasi Kredit : 1,500,123.00","1"
"Saldo Akhir : 11,470,122.50"
"""  # noqa: E501
BCA_PERSONAL = """\
Account No.,=,'0000000002
Name,=,PEMILIK CONTOH
Currency,=,IDR

Tanggal,Keterangan,Cabang,Jumlah,,Saldo
'31/12/2024,TRSF E-BANKING CR 3112/FTSCY/WS95031        1500123.00NASABAH CONTOH,'0000,1500123.00,CR,11500123.00
'02/01/2025,BIAYA ADM, BULANAN,'0000,30000.50,DB,11470122.50
Starting Balance,=,10000000.00
Credit,=,1500123.00
Debet,=,30000.50
Ending Balance,=,11470122.50
"""
MCM = """\
Account No,Date,Val. Date,Transaction Code,Description,Description,Reference No.,Debit,Credit
0000000000003,31/12/24,31/12/24,7820,"MCM InhouseTrf  DARI NASABAH CONTOH","DEP0001",,".00","1,500,123.00"
0000000000003,02/01/25,02/01/25,7820,"Biaya Adm","",,"30,000.50",".00",
"""
KOPRA = """\
AccountNo;Ccy;PostDate;Remarks;AdditionalDesc;Credit Amount;Debit Amount;Close Balance
0000000000003;IDR;31 Desember 2024 10:00:00;DEP1 MCM InhouseTrf  DARI NASABAH CONTOH;DEP1;1500123.00;0.00;11500123
0000000000003;IDR;02 January 2025 10:00:00;Biaya Adm;;0.00;30000.50;11470122.50
"""
BRI = """\
ID,NOREK,TGL_TRAN,SEQ,DESK_TRAN,SALDO_AWAL_MUTASI,MUTASI_DEBET,MUTASI_KREDIT,SALDO_AKHIR_MUTASI,GLSIGN
1,000000000000004,2024-12-31 09:00:05,4,NBMB NASABAH CONTOH TO CONTOH ESB:NBMB:1,10000000.00,.00,1500123.00,11500123.00,Cr
2,000000000000004,2025-01-02 09:00:05,4,Biaya,11500123.00,30000.50,.00,11470122.50,Db
"""  # noqa: E501
BNI = """\
Post Date,Value Date,Branch,Journal No.,Description,Debit,Credit,
31/12/24 10.00.00,,0996,01,"TRANSFER DARI | PEMINDAHAN DARI 000000005 NASABAH CONTOH | DEP1",".00","1,500,123.00",
02/01/25 10.00.00,,0996,02,"BIAYA","30,000.50",".00",
"""
MT940 = """\
:20:CONTOH0001
:25:0000000000003
:28C:366
:60F:C241230IDR10000000,00
:61:241231C1500123,00NTRF
:86:MCM InhouseTrf DARI NASABAH CONTOH
:62F:C241231IDR11500123,00
:20:CONTOH0002
:25:0000000000003
:28C:1
:60F:C241231IDR11500123,00
:61:250102RC30000,50NTRF
:86:Koreksi
:62F:C250102IDR11470122,50
"""
SAMPLES = (BCA_BUSINESS, BCA_PERSONAL, MCM, KOPRA, BRI, BNI, MT940)
EXPECTED = [(date(2024, 12, 31), 1_500_123, "NASABAH CONTOH"), (date(2025, 1, 2), Decimal("-30000.50"), None)]


def read(text, encoding="utf-8"):
    return reading.with_parties(reading.read(BytesIO(text.encode(encoding))), "mandiri")


def facts(contents):
    return [(line.day, line.amount, line.party) for line in contents.statement.lines]


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_every_layout_gives_the_same_lines(app, sample, encoding):
    contents = read(sample.replace("\n", "\r\n"), encoding)
    assert facts(contents) == EXPECTED
    assert contents.statement.opening_balance == (None if sample in (MCM, BNI) else 10_000_000)
    assert [line.amount for line in contents.pending] == ([100] if sample is BCA_BUSINESS else [])


@pytest.mark.parametrize("sample", [MCM, KOPRA, BRI, BNI])
def test_a_file_sorted_newest_first_is_turned_round(app, sample):
    header, *rows = sample.splitlines()
    assert facts(read("\n".join([header, *reversed(rows)]))) == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BCA_BUSINESS.replace("30,000.50 DB", "3,000.50 DB"), "Row 9 shows a balance"),
        (BCA_BUSINESS.replace("Kredit : 1,500", "Kredit : 1,600"), "total of credits"),
        (BCA_BUSINESS.replace('50","1"', '50","2"'), "number of rows"),
        (BCA_BUSINESS.partition('"Saldo Awal')[0], "totals at the end"),
        (BCA_BUSINESS.replace(": Rp", ": USD"), "in USD"),
        (BCA_BUSINESS.replace(": 0000000001", ": 0000000009 Giro"), "“0000000009 Giro” is not an account number"),
        (BRI.replace(",10000000.00,", ",9000000.00,"), "Row 2 shows a balance"),
        (KOPRA.replace("0000000000003;IDR;02", "0000000000009;IDR;02"), "several accounts"),
        (MCM + MCM, "Another download starts at row 5"),
        (MCM.replace("31/12/24,31", "12/31/24,31"), "Row 2: “12/31/24” is not a past date"),
        (BNI.replace("30,000.50", "tiga"), "Row 3: “tiga” is not an amount"),
        (MT940.replace("C1500123,00", "C1600123,00"), "balance on 31/12/2024"),
        (MT940.rpartition(":62F:")[0], "cut off"),
        (MT940 + MT940, "balance on 30/12/2024"),
        ("Dear customer,\nyour statement is attached.\n", "not a statement"),
        ("", "not a statement"),
    ],
)
def test_a_file_that_does_not_add_up_is_refused_with_the_cause(app, text, cause):
    with pytest.raises(Refused, match=cause):
        read(text)


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_damaged_file_is_refused_or_keeps_its_balances_true(app, sample):
    chance, has_balances = Random(len(sample)), sample not in (MCM, BNI)
    for _ in range(150):
        at = chance.randrange(len(sample))
        try:
            lines = read(sample[:at] + chance.choice(["", "9", ",", '"', "\n", "-", ":"]) + sample[at + 1 :])
        except Refused:
            continue
        if has_balances and len(lines.statement.lines) == 2:
            assert lines.statement.lines[1].amount == EXPECTED[1][1]


@pytest.mark.parametrize(
    ("bank", "description", "party"),
    [
        ("bca", "TRSF E-BANKING CR 0303/FTSCY/WS95031 100.00  BUDI SANTOSO  ORANG LAIN", ("ORANG LAIN", 18)),
        ("bca", "TRSF E-BANKING CR TANGGAL :02/03 0203/FTSCY/WS95031 100.00 top up BUDI", ("BUDI", 18)),
        ("bca", "BI-FAST CR TRANSFER DR 008 BUDI SANTOSO", ("BUDI SANTOSO", None)),
        ("bca", "SWITCHING CR TRANSFER DR 002 BUDI SANTOSO ATM", (None, None)),
        ("bca", "KR OTOMATIS LLG-MANDIRI X BI-FAST CR TRANSFER DR 008 BUDI", (None, None)),
        ("bri", "BFST000000000000004BUDI SANTOSO:CENAIDJA", ("BUDI SANTOSO", 12)),
        ("bca", "TRSF E-BANKING CR 0303/FTSCY/WS95031 100.00 BUDI SANTOSO\nORANG LAIN", ("ORANG LAIN", 18)),
        ("bni", "TRANSFER DARI | PEMINDAHAN DARI 000000005 Sdr   BUDI | deposit", ("Sdr BUDI", None)),
        ("bni", "KREDIT LAIN-LAIN | 014 BUDI SANTOSO PU deposit", ("BUDI SANTOSO PU", 15)),
        ("bni", "KREDIT LAIN-LAIN | 014 BUDI            SANTOSO", ("BUDI", 15)),
        ("bni", "TRANSFER KE | PEMINDAHAN KE   000000009 SIMSEM PAYROLL BNI DIRECT-L | payout", (None, None)),
        ("bni", "SETOR TUNAI | BUDI SANTOSO | deposit", (None, None)),
        ("mandiri", "Setor Tunai MCM InhouseTrf DARI BUDI", (None, None)),
    ],
)
def test_a_name_is_read_only_from_the_banks_own_place(bank, description, party):
    assert party_in(bank, description, is_credit=True) == party
