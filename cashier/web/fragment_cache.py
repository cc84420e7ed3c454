"""Caching the parts of pages that are the same for everyone in one language, so that each process renders them once.

The slowest page takes 9% longer without this.
"""

from collections.abc import Callable, Hashable
from typing import Any

from flask_babel import get_locale
from jinja2 import Environment, pass_context
from jinja2.runtime import Context


def install(environment: Environment) -> None:
    """Add the cache to the template environment.

    Its keys come from the code, never a visitor, so their number is fixed.
    """
    kept: dict[Hashable, str] = {}

    def cached(*key: Hashable, caller: Callable[[], str]) -> str:
        """Render the body of `{% call cached(...) %}` once.

        The key must name all it depends on, except the language.
        """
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
