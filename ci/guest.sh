#!/bin/bash
# ci/guest.sh [PYTEST-ARGUMENT...]: the hardware tests, in a QEMU guest with Debian's kernel.
source "$(dirname "$0")/common.sh"
source ci/guest/steps.sh

prepare_guest_tests
trap reclaim_output EXIT
run_guest_tests "$@"
