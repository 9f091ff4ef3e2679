#!/bin/bash
# ci/lint.sh [format|ruff|mypy|layers|shell|webui|tidy]...: runs these linters, or all, and names those that fail.
source "$(dirname "$0")/common.sh"

lint_format() {
	clang_format --dry-run --Werror
}

lint_ruff() {
	local status=0
	ruff check || status=1
	ruff format --check || status=1
	return $status
}

lint_mypy() {
	"$PYTHON" -m mypy --cache-dir "$BUILD/cache/mypy"
}

lint_layers() {
	local status=0
	PYTHONPATH=api "$PYTHON" -c 'from importlinter.cli import lint_imports_command as run; run()' \
		--cache-dir "$BUILD/cache/imports" || status=1
	"$PYTHON" ci/include_layers.py dataplane api/penstock || status=1
	return $status
}

lint_shell() {
	sources -name '*.sh' -o -path ./.ci/run -o -path "./images/rootfs/*" -perm -u+x | xargs -0 shellcheck
}

lint_webui() {
	generate_client && npm_run lint
}

lint_tidy() {
	compile_objects sanitize && "$PYTHON" ci/tidy.py "$BUILD/sanitize" dataplane --without strongswan &&
		build_strongswan_plugin && "$PYTHON" ci/tidy.py "$STRONGSWAN/plugin" dataplane/strongswan
}

linters=("$@")
(($# > 0)) || linters=(format ruff mypy layers shell webui tidy)
for linter in "${linters[@]}"; do
	declare -F "lint_$linter" >/dev/null ||
		die "There is no linter '$linter': choose from format, ruff, mypy, layers, shell, webui and tidy."
done

install_packages compile python format lint unit bench
install_python run dev bench
[[ ${linters[*]} != *tidy* ]] || configure_sanitize

failed=()
for linter in "${linters[@]}"; do
	say "Lint: $linter"
	"lint_$linter" || failed+=("$linter")
done
((${#failed[@]} == 0)) || die "Lint failed: ${failed[*]}. For layout alone, run 'make format'."
