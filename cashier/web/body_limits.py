"""Reading a request's body, within limits of size and memory."""

import gc
import threading
from contextlib import ExitStack
from io import BytesIO

from flask import abort, g, request

from cashier.parsing.subprocesses import in_turn
from models.base import db

USUAL_BODY_LIMIT_BYTES = 64 * 1024
MAX_TEXT_BYTES = 256 * 1024  # text is kept in memory, whereas a large file is spooled
MAX_UPLOAD_PARTS = 16
LARGE_BYTES = 1024 * 1024
MULTIPART = "multipart/form-data"

_import_turn = threading.Lock()


def set_limits(limit_bytes: int | None) -> None:
    """Set the request's size limits, and refuse a body that is too large.

    `limit_bytes` is the view's own limit, if any.
    """
    if limit_bytes:
        request.max_content_length = limit_bytes if request.mimetype == MULTIPART else min(limit_bytes, MAX_TEXT_BYTES)
        request.max_form_memory_size, request.max_form_parts = MAX_TEXT_BYTES, MAX_UPLOAD_PARTS
    if (request.content_length or 0) > (request.max_content_length or 0):
        abort(413)


def keep_uploads_in_memory(endpoint: str | None, values: object) -> None:
    """Keep this request's uploads in memory. It must run before the body is read.

    Werkzeug would otherwise spool a large upload, with its passwords, to a temporary file.
    """
    request._get_file_stream = lambda *args, **kwargs: BytesIO()  # type: ignore[method-assign]


def _is_chunked() -> bool:
    return "HTTP_TRANSFER_ENCODING" in request.environ


def check_chunked_body() -> None:
    """Refuse a body of unstated length that is too large.

    Werkzeug silently cuts it at the limit, so read one byte more.
    """
    if _is_chunked() and (limit_bytes := request.max_content_length):
        if limit_bytes > MAX_TEXT_BYTES and request.mimetype == MULTIPART:
            return  # an upload's parser reads to the end, and so meets the limit
        request.max_content_length = limit_bytes + 1
        if len(request.get_data()) > limit_bytes:
            abort(413)


def prepare_to_read(*, is_staff: bool) -> None:
    if request.mimetype == MULTIPART:
        db.session.rollback()  # a phone may take minutes, and PostgreSQL ends a transaction that idles
        # Staff's imports are kept in memory, so they are read one at a time. A customer's slow upload must not block
        # them.
        if is_staff and (_is_chunked() or (request.content_length or 0) > LARGE_BYTES):
            g.import_turn = ExitStack()
            g.import_turn.enter_context(in_turn(_import_turn))
    check_chunked_body()


def end_turn(error: BaseException | None) -> None:
    if turn := g.pop("import_turn", None):
        with turn:
            request.close()
            db.session.close()
            db.engine.dispose()  # a connection keeps a buffer as large as the largest value that it has carried
            gc.collect()  # statements hold their values in reference cycles, which the next upload must not meet
