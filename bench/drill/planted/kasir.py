"""`python -m bench.drill.planted.kasir PATCH COMMAND...`: the real command, with one fault planted in it."""

import os
import sys

from app import cli
from bench.drill.planted import patches

# The web server's own processes import this module again, and learn the patch's name from the environment.
if __name__ == "__main__":
    os.environ["PLANTED_FAULT"] = sys.argv.pop(1)
getattr(patches, os.environ["PLANTED_FAULT"])()

if __name__ == "__main__":
    cli(prog_name="kasir")
