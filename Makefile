PYTHON ?= python3
unexport PYTHONDONTWRITEBYTECODE
export REGAL_DISABLE_VERSION_CHECK := 1
export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.tools/main/bin:$(PATH)
SCAN_EXAMPLE = taint-auditor scan examples/cluster.yaml examples/manifests \
	--config examples/taint-auditor.yaml --fail-on never

.PHONY: example test test-quick test-newest lint generate benchmark benchmark-quick soak mutants fuzz image-test tools

example: .venv/runtime
	.venv/bin/$(SCAN_EXAMPLE) --format summary --output-dir reports

test: tools
	.tools/main/bin/opa test policies/rego examples/policy
	.venv/bin/pytest -q -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

# The tests that best guard against a false pass and need no cluster. Under a minute on two cores.
test-quick: tools
	.tools/main/bin/opa test policies/rego examples/policy
	.venv/bin/pytest -q -n 2 tests/verdicts tests/judged tests/findings tests/admission tests/config \
		tests/rules/test_core.py tests/access/test_routes.py tests/engines/test_cross_check.py \
		tests/report/test_released.py $(ARGS)

# The core tests, on the newest supported Python.
test-newest: tools
	.tools/python-newest/bin/python -m venv .venv-newest
	.venv-newest/bin/pip install -q -c constraints.txt -e '.[test]'
	.venv-newest/bin/pytest -q -n 2 tests/config tests/findings tests/formats tests/rules/test_core.py \
		tests/sources tests/engines/test_opa.py --ignore tests/sources/test_mutations.py

lint: tools
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.tools/main/bin/opa check --strict policies/rego examples/policy
	.tools/main/bin/regal lint --no-color policies/rego examples/policy
	.tools/main/bin/helm lint --quiet deploy/chart

# The committed files that are made from others. A test fails when one is stale.
generate: tools
	.venv/bin/python -m tools.generate

benchmark: tools
	.venv/bin/python -m benchmarks $(ARGS)

RELEASED ?= b9fa9eb
benchmark-quick: .venv/dev
	.venv/bin/python -m benchmarks.quick $(RELEASED)

# Outside CI. docs/testing.md says what each of these three does.
soak: tools
	.venv/bin/python -m tests.soak $(ARGS)

mutants: ARGS ?= '*.exemptions.*' '*.verdict.*' '*.verdicts.*' '*.completeness.*' '*_rule_results__*' \
	'*Report?exit_code__*' '*Report?fail__*' '*Report?distrust__*' '*?lower__*'
mutants: tools .venv/deep
	rm -rf mutants && mkdir mutants && ln -s ../.tools mutants
	.venv/bin/mutmut run $(ARGS)
	.venv/bin/mutmut results | grep -v "not checked"

fuzz: .venv/deep
	.venv/bin/python -m tests.fuzz $(ARGS)

# Needs root, buildah and debootstrap.
image-test: tools
	.venv/bin/python -m tools.image

tools: .venv/dev
	.venv/bin/python -m tools.install

.venv/runtime: pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	.venv/bin/pip install -q -c constraints.txt -e .
	touch $@

.venv/dev: .venv/runtime
	.venv/bin/pip install -q -c constraints.txt -e '.[dev]'
	touch $@

.venv/deep: .venv/dev
	.venv/bin/pip install -q -c constraints.txt -e '.[deep]'
	touch $@
