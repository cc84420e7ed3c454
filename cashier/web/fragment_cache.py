"""Parts of pages that are the same for everyone who reads one language, kept so that each process makes them once.

The slowest page takes 9% longer without this.
"""

from collections.abc import Callable, Hashable
from typing import Any

from flask_babel import get_locale
from jinja2 import Environment, pass_context
from jinja2.runtime import Context


def install(environment: Environment) -> None:
    """The keys come from the code alone, never from a visitor, so there is a fixed number of them."""
    kept: dict[Hashable, str] = {}

    def cached(*key: Hashable, caller: Callable[[], str]) -> str:
        """`{% call cached(...) %}` takes everything but the language that its body depends on."""
        key = (get_locale(), *key)
        if (text := kept.get(key)) is None:
            text = kept[key] = caller()
        return text

    def caching(translate: Any) -> Callable[..., str]:
        @pass_context
        def translated(context: Context, /, *words: str, **variables: object) -> Any:
            if variables:
                return translate(context, *words, **variables)
            return cached(context.eval_ctx.autoescape, *words, caller=lambda: translate(context, *words))

        return translated

    known = environment.globals
    known.update(cached=cached, _=caching(known["gettext"]), pgettext=caching(known["pgettext"]))
