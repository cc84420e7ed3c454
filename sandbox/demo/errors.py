import click


class CannotStart(click.ClickException):
    """Something that the demo needs did not start. The message says why, and what to do."""
