#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Usage: run.sh PROGRAMS FOLDER. Profiles orders.c with the brprof in PROGRAMS, follows its advice,
# and measures the gain. It works in FOLDER.
set -eu

PAIRS=9
TIMED_ROUNDS=60

source=$(cd "$(dirname "$0")" && pwd)/orders.c
PATH=$1:$PATH
mkdir -p "$2"
cd "$2"
rm -f profile.brprof orders.bolt

show() {
	echo "\$ $*"
	"$@"
}

# Shows only a command's results, unless it fails.
show_quietly() {
	echo "\$ $*"
	"$@" 2>log || {
		cat log >&2
		exit 1
	}
}

build() {
	# shellcheck disable=SC2086 # CC may be several words
	${CC:-cc} -O2 -g -Wl,--emit-relocs "$source" "$@"
}

# The two programs run in turns, and the median pair counts, since a machine's speed drifts.
compare() {
	for _ in $(seq $PAIRS); do
		echo "$(./orders $TIMED_ROUNDS) $("./$1" $TIMED_ROUNDS)"
	done | awk '{ print $2 == $7 ? 100 * (1 - $9 / $4) : "wrong" }' | sort -n >savings
	if grep -q wrong savings; then
		echo "$1 gives another total than orders" >&2
		exit 1
	fi
	awk -v name="$2" -v middle=$((PAIRS / 2 + 1)) \
		'NR == middle { printf "%4.0f%%  %s\n", $1, name }' savings
}

build -o orders
build -o orders.branchless -DBRANCHLESS

show_quietly brprof record -- ./orders

# Without branch hardware, a machine other than x86-64 has call stacks alone.
if brprof advise --json profile.brprof | grep -q '"findings":\[\]'; then
	show brprof report profile.brprof
	exit
fi

show brprof advise profile.brprof
echo
show_quietly brprof optimize orders -o orders.bolt -i profile.brprof
echo
echo "CPU time saved, as measured:"
compare orders.branchless "with arithmetic in place of the branch"
compare orders.bolt "by brprof optimize, with no change to the source"
