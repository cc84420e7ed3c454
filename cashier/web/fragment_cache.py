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

    def remembered(*key: Hashable, caller: Callable[[], str]) -> str:
        """`{% call remembered(...) %}` takes everything but the language that its body depends on."""
        key = (get_locale(), *key)
        if (text := kept.get(key)) is None:
            text = kept[key] = caller()
        return text

    def remembering(translate: Any) -> Callable[..., str]:
        @pass_context
        def translated(context: Context, /, *words: str, **variables: object) -> Any:
            if variables:
                return translate(context, *words, **variables)
            return remembered(context.eval_ctx.autoescape, *words, caller=lambda: translate(context, *words))

        return translated

    known = environment.globals
    known.update(remembered=remembered, _=remembering(known["gettext"]), pgettext=remembering(known["pgettext"]))
