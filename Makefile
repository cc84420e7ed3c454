PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
DEV_INSTALLED := .venv/dev-installed
TRANSLATIONS := translations/id/LC_MESSAGES/messages.mo

.PHONY: demo test quick check drill bench translations docs requirements

# ARGS goes to the command: make demo ARGS="--port 8080", make test ARGS="-k caps".
demo: $(INSTALLED) $(TRANSLATIONS)
	@exec $(BIN)/kasir demo $(ARGS)

test: $(DEV_INSTALLED) $(TRANSLATIONS)
	$(BIN)/python -m sandbox.demo.programs --browser --one-server
	$(BIN)/pytest -n 2 $(ARGS)

# Every test that starts no process of Kasir's, browser, demo or drill.
quick: $(DEV_INSTALLED) $(TRANSLATIONS)
	$(BIN)/python -m sandbox.demo.programs
	$(BIN)/pytest -n 2 -m "not slow" $(ARGS)

check: $(DEV_INSTALLED) $(TRANSLATIONS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m translations.check
	$(BIN)/python -m docs.check
	$(BIN)/python -m sandbox.demo.programs
	$(BIN)/python -m sandbox.demo.check_migrations

drill: $(DEV_INSTALLED) $(TRANSLATIONS)
	@$(BIN)/python -m sandbox.demo.programs
	@exec $(BIN)/python -m bench.drill $(ARGS)

bench: $(DEV_INSTALLED) $(TRANSLATIONS)
	@$(BIN)/python -m sandbox.demo.programs
	@exec $(BIN)/python -m bench.speed $(ARGS)

translations: $(TRANSLATIONS)

# Writes the lists of settings, commands and alarms from the code.
docs: $(DEV_INSTALLED)
	$(BIN)/python -m docs.generate

# Pins the dependencies again after pyproject.toml changes. Needs uv. ARGS=--upgrade moves the existing pins too.
UV ?= uv
PIN := $(UV) pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make requirements"
requirements:
	$(PIN) $(ARGS) pyproject.toml --extra dev --output-file requirements-dev.txt
	echo "-e ." | $(PIN) - --constraint requirements-dev.txt --output-file requirements.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Kasir needs Python 3.11 or newer: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

$(INSTALLED): requirements.txt pyproject.toml | $(BIN)/pip
	@echo "Installing Kasir in .venv ..."
	$(BIN)/pip install --quiet --requirement requirements.txt
	@touch $@

$(DEV_INSTALLED): requirements-dev.txt $(INSTALLED)
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	@touch $@

# The folder is listed so that removing a catalogue counts as a change.
$(TRANSLATIONS): $(wildcard translations/id/*.po) translations/id translations/catalogues.py | $(INSTALLED)
	$(BIN)/python -m translations.catalogues
