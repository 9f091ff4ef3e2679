#!/bin/bash
# The unit tests: C under ASan and UBSan, then Python.
source "$(dirname "$0")/common.sh"

install_packages compile python run unit bench
install_api
install_python dev

say "C unit tests"
configure_sanitize
compile sanitize
meson test -C "$BUILD/sanitize" --print-errorlogs --no-suite root

say "Python unit tests"
HYPOTHESIS_STORAGE_DIRECTORY=$BUILD/cache/hypothesis \
	"$PYTHON" -m pytest -c .pytest.ini -o "cache_dir=$BUILD/cache/pytest" \
	-n auto --maxprocesses 4 --dist loadfile api/tests
