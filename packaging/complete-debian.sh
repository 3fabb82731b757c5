#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Usage: complete-debian.sh VERSION DIRECTORY
# Adds to a copy of debian/ what the project keeps elsewhere: its version and build dependencies.
set -eu
version=$1
debian=$2

packages=$(grep -vxE '(#.*)?|gcc|libc6-dev|make' packages/build.txt | paste -sd ,)
sed -i "/^Build-Depends:/s/\$/, $packages/" "$debian/control"

# The entry's date becomes that of the package's files. The commit's makes a build repeatable.
date=$(echo "$version" | sed -nE 's/.*\+git([0-9]{8})\.(..)(..)(..)\..*/\1 \2:\3:\4/p')

cat >"$debian/changelog" <<END
brprof ($version) unstable; urgency=medium

  * Built from the project's sources, whose git log has the changes.

 -- $(sed -n 's/^Maintainer: //p' "$debian/control")  $(date -u -R -d "${date:-now}")
END
