"""Commands for operators. A module that exports `command` joins `kasir`."""
