#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Usage: LIBRARY=FILE NOTICES='FILE...' bundle.sh MODULE...
# Writes page.html with the style, scripts and licence notices in it. Its Content-Security-Policy
# allows just those, by their hashes.
set -eu
here=$(dirname "$0")

hash_of() {
	printf "'sha256-%s'" "$(printf %s "$1" | sha256sum | cut -c 1-64 | tr a-f A-F |
		basenc --base16 --decode | base64)"
}

# The modules become one, so each import must be on one line and no two may declare one name.
script=$(sed -e '/^import .*;$/d' -e 's/^export //' "$@")
style=$(cat "$here/style.css")
library=
[ -z "$LIBRARY" ] || library=$(sed '/^\/\/# sourceMappingURL/d' "$LIBRARY")

case $script$library in
*'</script'* | *'<!--'*)
	echo "$0: a script holds text that would end its element" >&2
	exit 1
	;;
esac

policy="default-src 'none'; base-uri 'none'; form-action 'none'; style-src $(hash_of "$style");"
policy="$policy script-src $(hash_of "$library") $(hash_of "$script")"

while IFS= read -r line; do
	case $line in
	'<!--POLICY-->') printf '<meta http-equiv="Content-Security-Policy" content="%s">\n' "$policy" ;;
	'<!--STYLE-->') printf '<style>%s</style>\n' "$style" ;;
	'<!--SCRIPTS-->') printf '<script>%s</script>\n<script type="module">%s</script>\n' "$library" "$script" ;;
	'<!--NOTICES-->')
		for notice in $NOTICES; do
			sed -e 's/&/\&amp;/g' -e 's/</\&lt;/g' "$notice"
			printf '\n\n'
		done
		;;
	*) printf '%s\n' "$line" ;;
	esac
done <"$here/page.html"
