#!/bin/bash
# make build: leaves bin/penstockd, bin/penstock and share/penstock/webui in the build folder.
source "$(dirname "$0")/common.sh"

install_packages compile python run
install_api
# The command writes no byte code itself, and compiling it would slow every start.
"$PYTHON" -m compileall -q api/penstock
install -D --compare ci/launcher.sh "$BUILD/bin/penstock"

say "Building penstockd"
configure_release -Dtests=disabled -Dbenchmarks=disabled
compile release penstockd penstock-calibrate penstock-cable penstock-filter
install --compare -t "$BUILD/bin" "$BUILD"/release/penstock{d,-calibrate,-cable,-filter}
build_strongswan_plugin
build_webui
say "Built $BUILD/bin/penstock and penstockd"
