#!/bin/bash
# make run-image IMAGE=FILE [PORT=8443] [FOLDER=DIR]: boots a built image in QEMU, to try it.
source "$(dirname "$0")/common.sh"

[[ -f ${IMAGE:-} ]] || die "Name a built image: make run-image IMAGE=path/to/penstock.img.gz"
need_lab "Making the image's network"
install_packages python run lab emulate
install_api
unpack_strongswan
trap reclaim_output EXIT

"${IN_LAB[@]}" "PYTHONPATH=$ROOT/ci:$ROOT/images" "$PYTHON" -m boot \
	${PORT:+"--port=$PORT"} ${FOLDER:+"--folder=$FOLDER"} -- "$IMAGE"
