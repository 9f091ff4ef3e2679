#!/bin/bash
# ci/fuzz.sh [SECONDS [TARGET...]]: fuzzes each target for so long, prints what its inputs cover, and
# leaves the fewest that cover as much in the corpus. With 0 it only does the last two.
source "$(dirname "$0")/common.sh"

seconds=${1:-900}
targets=("${@:2}")
((${#targets[@]} > 0)) || targets=(frames wireguard esp inner sockets)
work=$BUILD/fuzzing

install_packages compile fuzz
export LLVM_PROFILE_FILE=/dev/null # or each instrumented program leaves a file where it runs
flags='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -fprofile-instr-generate -fcoverage-mapping'
CC=clang-19 configure fuzz -Dtests=disabled -Dbenchmarks=disabled -Doptimization=2 \
	-Db_sanitize=address,undefined -Dc_args="$flags" -Dc_link_args=-fprofile-instr-generate
quietly compile fuzz fuzzer

for target in "${targets[@]}"; do
	corpus=dataplane/tools/fuzz/corpus/$target.txt
	found=$work/$target
	fuzzer=("$BUILD/fuzz/tools/fuzz/fuzzer" "--target=$target" "-artifact_prefix=$found-" -timeout=60)
	[[ -f $corpus ]] || die "There is no target '$target': see dataplane/tools/fuzz/corpus."
	mkdir -p "$found"
	number=0
	while read -r line; do
		number=$((number + 1))
		base64 --decode <<<"$line" >"$found/kept-$number"
	done <"$corpus"

	if ((seconds > 0)); then
		say "Fuzzing $target for $seconds s; the log is $found.log"
		"${fuzzer[@]}" "-max_total_time=$seconds" -max_len=2048 "$found" 2>"$found.log" ||
			die "$(tail -n 60 "$found.log")"
		tail -n 1 "$found.log"
	fi

	rm -rf "$found.fewest" && mkdir "$found.fewest"
	quietly "${fuzzer[@]}" -set_cover_merge=1 -use_counters=0 "$found.fewest" "$found"
	for input in "$found.fewest"/*; do
		base64 --wrap=0 "$input" && echo
	done | LC_ALL=C sort >"$corpus"
	LLVM_PROFILE_FILE=$found.profraw quietly "${fuzzer[@]}" -runs=0 "$found.fewest"
done

llvm-profdata-19 merge -o "$work/all.profdata" "$work"/*.profraw
llvm-cov-19 report "$BUILD/fuzz/tools/fuzz/fuzzer" "-instr-profile=$work/all.profdata" \
	-show-region-summary=false dataplane/{base,control,devices,interfaces,net,pipeline,policy,routing,tunnels}
