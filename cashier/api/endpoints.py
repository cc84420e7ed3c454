"""Declaring an endpoint: its scope, what it takes and what it returns. flask-smorest validates and documents it."""

from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from typing import Any, NoReturn

from flask import Response, abort, jsonify, request
from flask_babel import gettext as _
from flask_smorest import Blueprint
from marshmallow import RAISE, Schema, ValidationError
from webargs.flaskparser import FlaskParser

from cashier.api import authentication, idempotency
from cashier.core.errors import Refused
from cashier.web import body_limits, problems
from cashier.web.access import View
from models.api import Scope

MOST_ERRORS = 100
PROBLEM = {
    "description": "The request was refused or failed.",
    "content": {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}
IDEMPOTENCY_KEY = {
    "name": idempotency.HEADER,
    "in": "header",
    "required": True,
    "description": "Your own unique name for this request, such as a UUID. A repeat returns the first answer.",
    "schema": {"type": "string", "pattern": idempotency.PATTERN},
}


def _flatten(messages: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(messages, Mapping):
        for name, inner in messages.items():
            yield from _flatten(inner, path if name == "_schema" else f"{path}.{name}".removeprefix("."))
    else:
        yield path, " ".join(map(str, messages))


class Parser(FlaskParser):
    DEFAULT_UNKNOWN_BY_LOCATION = {"json": RAISE, "query": RAISE}  # noqa: RUF012  a mistyped filter must not be ignored

    def load_json(self, req: Any, schema: Schema) -> Any:
        if not request.is_json:
            raise Refused(_("Send the body as JSON, with “Content-Type: application/json”."), status=415)
        try:
            body = request.get_json(silent=True)
        except RecursionError:
            body = None
        if not isinstance(body, dict):
            raise Refused(_("The body is not a JSON object."), status=400)
        return body

    def handle_error(self, error: ValidationError, *args: Any, **kwargs: Any) -> NoReturn:
        (messages,) = error.messages_dict.values()
        abort(problems.invalid(dict(list(_flatten(messages))[:MOST_ERRORS])))


class Resource(Blueprint):  # type: ignore[misc]
    ARGUMENTS_PARSER = Parser()

    def __init__(self, name: str, description: str) -> None:
        super().__init__(f"api_{name}", __name__, description=description)  # the pages use the bare names

    def endpoint(
        self,
        method: str,
        rule: str,
        scope: Scope,
        *,
        returns: type[Schema],
        query: type[Schema] | None = None,
        body: type[Schema] | None = None,
        commits_itself: bool = False,
    ) -> Callable[[View], View]:
        """Serve a view. Its arguments are the loaded query or body, then the rule's variables.

        The view of a POST runs inside the transaction that stores its answer, so it must not open one. A view that
        cannot do that says `commits_itself`, and passes `idempotency.token()` to its use case.
        """
        status, answer_schema = 201 if method == "POST" else 200, returns()
        once = idempotency.around if commits_itself else idempotency.in_one_transaction

        def register(view: View) -> View:
            @wraps(view)
            def answer(*args: Any, **kwargs: Any) -> Response:
                def work() -> Any:
                    return answer_schema.dump(view(*args, **kwargs))

                result, is_replayed = once(work) if method == "POST" else (work(), False)
                response = jsonify(result)
                response.status_code = status
                if is_replayed:
                    response.headers["Idempotent-Replayed"] = "true"
                return response

            validated = self.response(status, returns, description="Done.")(answer)
            for schema, location in ((query, "query"), (body, "json")):
                if schema:
                    validated = self.arguments(schema, location=location)(validated)
            documented = self.doc(
                operationId=view.__name__,
                security=[{"key": [scope.value]}],
                responses={"422": PROBLEM, "default": PROBLEM},
                **({"parameters": [IDEMPOTENCY_KEY]} if method == "POST" else {}),  # it would replace a query's
            )(validated)

            @wraps(documented)
            def authorised(**variables: Any) -> Any:
                authentication.require(scope)
                body_limits.check_chunked_body()
                return documented(**variables)

            authorised.access = scope  # type: ignore[attr-defined]
            self.route(rule, methods=[method], provide_automatic_options=False)(authorised)
            return view

        return register
