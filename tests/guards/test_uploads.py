"""Hostile and merely huge uploads, sent together to a real web process."""

import io
import random
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
import requests
from PIL import Image
from werkzeug.test import encode_multipart

from bench.speed.memory import peak_rss_mb
from cashier.account_admin.uploads import MOST_STAGED_BYTES
from cashier.parsing.images import MAX_IMAGE_BYTES, read_image
from cashier.reconciliation.settlement import MOST_UPLOAD_BYTES
from cashier.web.body_limits import MAX_TEXT_BYTES, MAX_UPLOAD_PARTS
from models.base import db
from models.destinations import Destination, DestinationState
from tests.support.settings import picture

MEMORY_CAP_MB = 250
THREADS = 16


def image(mode, size, kind, **options):
    output = io.BytesIO()
    Image.new(mode, size).save(output, kind, **options)
    return output.getvalue()


def workbook_of_gigabytes():
    """Its directory says 4 GB. One that hides its size is in tests/reading."""
    output = io.BytesIO()
    with ZipFile(output, "w", ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(1_000_000))
        archive.infolist()[0].file_size = 4_000_000_000
    return output.getvalue()


@pytest.mark.parametrize(
    ("mode", "size", "kind", "options"),
    [
        ("RGBA", (6000, 6000), "PNG", {"compress_level": 1}),
        ("RGBA", (3499, 3499), "PNG", {"compress_level": 1}),
        ("P", (4000, 4000), "PNG", {}),
        ("I;16", (4000, 4000), "PNG", {"compress_level": 1}),
        ("RGB", (4096, 3072), "WEBP", {"method": 0}),
        ("RGB", (12_000, 9000), "JPEG", {}),
        ("RGB", (4624, 3468), "JPEG", {"progressive": True}),
        ("RGB", (5712, 4284), "JPEG", {"progressive": True, "subsampling": 0}),
        ("CMYK", (4000, 4000), "JPEG", {"progressive": True}),
        ("RGB", (40_000, 1600), "JPEG", {}),
    ],
)
def test_the_largest_image_of_each_kind_is_read_within_its_processs_memory_limit(mode, size, kind, options):
    assert max(Image.open(io.BytesIO(read_image(io.BytesIO(image(mode, size, kind, **options))))).size) > 1000


def test_a_web_process_stays_under_its_memory_cap_with_every_thread_taking_an_upload(world, processes, sign_in):
    peaks_mb = []

    def poster(user):
        client = sign_in(user)
        token = client.visit("/profile").page.select_one("[name=csrf_token]")["value"]
        options = {"cookies": {"kasir": client.get_cookie("kasir").value}, "allow_redirects": False, "timeout": 120}

        def post(path, field, content, count):
            db.session.rollback()
            request = requests.Request(
                "POST", processes.url, data={"csrf_token": token}, files={field: ("a", content)}
            ).prepare()
            arguments = {"data": request.body, "headers": {"Content-Type": request.headers["Content-Type"]}, **options}
            with ThreadPoolExecutor(count) as pool:
                responses = list(pool.map(lambda _: requests.post(processes.url + path, **arguments), range(count)))
            peaks_mb.append(peak_rss_mb([web.pid]))
            # On a slow machine the last in line are asked to come back.
            return next(response for response in responses if response.status_code != 429)

        return post

    customer, staff = poster(world.customer), poster(world.staff)
    proof = f"/forex/destinations/{world.new_destination(world.customer, state=DestinationState.PENDING).id}/proof"
    db.session.rollback()
    web = processes.start_web()

    largest = image("RGBA", (4000, 4000), "PNG", compress_level=1).ljust(MAX_IMAGE_BYTES, b"\0")
    assert customer(proof, "proof", largest, THREADS).status_code == 302
    assert world.all(Destination)[0].proof
    assert "unpacks to more than" in staff("/admin/forex/pool", "file", workbook_of_gigabytes(), 2).text
    endless_line = b"x" * MOST_STAGED_BYTES
    assert "Row 1 is longer than" in staff("/admin/forex/pool", "file", endless_line, THREADS).text
    incompressible = random.Random(1).randbytes(MOST_UPLOAD_BYTES)
    assert staff("/admin/reconciliation/upload", "file", incompressible, 2).status_code == 413
    assert staff("/admin/reconciliation/upload", "file", incompressible[:19_000_000], 2).status_code == 302
    clients = incompressible[:MOST_STAGED_BYTES]
    assert staff("/admin/clients/import", "file", clients, 3).status_code == 302
    assert max(peaks_mb) < MEMORY_CAP_MB


def test_room_for_a_file_is_no_room_for_text_or_for_many_parts(world, sender):
    customer = sender(world.customer)
    many = {f"part{number}": "x" for number in range(MAX_UPLOAD_PARTS + 1)}
    long = {"legal_name": "x" * (MAX_TEXT_BYTES + 1)}
    for fields in (long, long | {"ktp": picture()}, many | {"ktp": picture()}):
        assert customer.send("POST", "/forex/verification", data=fields).status_code == 413


def test_an_upload_of_unstated_length_meets_the_limit_too(world, sender):
    staff, chunked = sender(world.staff), {"HTTP_TRANSFER_ENCODING": "chunked", "wsgi.input_terminated": True}
    for size_bytes, status in ((1000, 422), (MAX_IMAGE_BYTES + 70_000, 413)):
        fields = {"csrf_token": staff.csrf_token, "logo": (io.BytesIO(bytes(size_bytes)), "a.png")}
        assert (
            staff.send("POST", "/admin/settings/brand/logo", data=fields, environ_overrides=chunked).status_code
            == status
        )


def test_no_transaction_is_open_while_an_upload_arrives(world, sender):
    customer, was_open = sender(world.customer), []
    boundary, body = encode_multipart({"csrf_token": customer.csrf_token})

    class SlowPhone(io.BytesIO):
        def readinto(self, buffer):
            was_open.append(db.session().in_transaction())
            return super().readinto(buffer)

    content_type = f"multipart/form-data; boundary={boundary}"
    customer.send("POST", "/forex/verification", input_stream=SlowPhone(body), content_type=content_type)
    assert set(was_open) == {False}
