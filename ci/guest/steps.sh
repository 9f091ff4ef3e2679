# shellcheck shell=bash
# The guest tests in two steps. The second builds nothing, so other work may run beside it.
source ci/guest/image.sh

prepare_guest_tests() {
	need_lab "Running the guest tests"
	install_packages compile python run lab guest
	ci/build.sh
	install_python dev
	build_guest_image
}

# run_guest_tests [PYTEST-ARGUMENT...]
run_guest_tests() {
	say "Guest tests"
	"${IN_LAB[@]}" "$PYTHON" -m pytest -c .pytest.ini -o "cache_dir=$BUILD/cache/pytest" \
		-o testpaths=ci/guest "$@"
}
