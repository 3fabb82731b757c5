#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Prints what follows the release in the version, such as +git20260131.140500.0123abc, in which
# later commits sort higher. It prints nothing for a copy that neither is a clone nor came from one.
set -eu
cd "$(dirname "$0")/.."

# git archive fills this in: see .gitattributes.
# shellcheck disable=SC2016
commit='$Format:%ct %H$'
changed=

case $commit in
[0-9]*) ;;
*)
	# git would otherwise answer for any repository that the copy lies in.
	[ -e .git ] || exit 0
	commit=$(git log -1 --no-show-signature --format='%ct %H') || exit 0
	[ -z "$(git --no-optional-locks status --porcelain --untracked-files=no)" ] || changed=+changed
	;;
esac

printf '+git%s.%.7s%s\n' "$(date -u -d "@${commit% *}" +%Y%m%d.%H%M%S)" "${commit#* }" "$changed"
