# shellcheck shell=bash
# The Meson build folders.

# configure NAME OPTION...: makes $BUILD/NAME a build of dataplane/ with these options.
configure() {
	local dir=$BUILD/$1 place
	shift
	# Meson keeps absolute paths, and what it found out about the compiler and DPDK.
	place="$ROOT $dir $(gcc -dumpfullversion) $(pkgconf --modversion libdpdk)"
	# Reconfiguring refuses an option that did not exist when the folder was set up.
	place+=" $(cksum <dataplane/meson_options.txt)"
	if ! stamp_is "$dir/place.stamp" "$place"; then
		rm -rf "$dir"
		quietly meson setup "$@" "$dir" dataplane
		echo "$place" >"$dir/place.stamp"
	elif ! stamp_is "$dir/options.stamp" "$*"; then
		rm -f "$dir/options.stamp"
		quietly meson setup --reconfigure "$@" "$dir" dataplane
	fi
	echo "$*" >"$dir/options.stamp"
	quietly ninja -C "$dir" build.ninja
}

# Shows a command's output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) && return 0
	printf '%s\n' "$output" >&2
	return 1
}

# configure_release OPTION...: a newer compiler's warning must not stop a user, so only CI asks for
# -Werror. Some warnings need this build's optimizations.
configure_release() {
	configure release "-Dwerror=${PENSTOCK_WERROR:-false}" "$@"
}

# Instrumented code takes several times as long to compile at -O3, or with more than line numbers.
configure_sanitize() {
	configure sanitize -Dtests=enabled -Dbenchmarks=enabled -Dwerror=true -Dslow_stage=true \
		-Doptimization=1 -Db_sanitize=address,undefined \
		-Dc_args='-fno-sanitize-recover=all -fno-omit-frame-pointer -g1'
}

# compile NAME [TARGET...]
compile() {
	meson compile -C "$BUILD/$1" "${@:2}"
}

# Adds them to the release build. memif-bridge is built with the tests.
compile_benchmarks() {
	configure_release -Dtests=enabled -Dbenchmarks=enabled
	compile release aead-bench experiment memif-bridge pipeline-bench wgload
}

# compile_objects NAME: compiles every C file of every target, default or not, and links nothing.
compile_objects() {
	ninja -C "$BUILD/$1" -t targets rule c_COMPILER | xargs -d '\n' ninja -C "$BUILD/$1" -k 0
}
