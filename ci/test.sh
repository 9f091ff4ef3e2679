#!/bin/bash
# make test: every test that needs no built image.
source "$(dirname "$0")/common.sh"
source ci/guest/steps.sh

need_root "Running the system tests"
install_packages compile python run format lint unit bench lab rivals system guest next-dpdk
install_python run dev bench
prepare_guest_tests
trap reclaim_output EXIT

# The guest leaves a core idle. Checks that depend on no timing take it, and give way to the guest.
log=$BUILD/lint.log
nice -n 19 sh -c 'ci/lint.sh && ci/next-dpdk.sh' >"$log" 2>&1 &
lint=$!
failed=()
run_guest_tests --durations=3 || failed+=("the guest tests")
wait $lint || failed+=("lint, or the compile against DPDK 24.11")
cat "$log"
((${#failed[@]} == 0)) || die "Failed: $(printf '%s; ' "${failed[@]}")see above."

ci/unit.sh
ci/system.sh
say "All tests passed"
