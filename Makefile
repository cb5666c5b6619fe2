# A thin front to nox. Each target sets up all that it needs in .venv.
PYTHON ?= python3
NOX = .venv/bin/nox

.PHONY: test tests lint demo package matrix soak sim bench roles lock

test: $(NOX)
	@$(NOX)

tests lint demo package matrix soak sim bench roles lock: $(NOX)
	@$(NOX) --session $@ -- $(ARGS)

$(NOX): requirements.lock
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check --constraint $< nox uv
	@touch $@
