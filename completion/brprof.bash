# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Completes brprof and brprofd from their own help, whose table lib/options/options.h describes.

_brprof_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# Runs the command that has been typed so far.
_brprof_help() {
	"${command[@]}" "$1" 2>/dev/null
}

# Prints a field of the option that a word names.
_brprof_field() { # WORD FIELD
	word=$1 awk -F '\t' -v field="$2" '
		BEGIN { word = ENVIRON["word"] }
		$1 == "option" && (word == "--" $2 || ($3 != "" && word == "-" $3)) { print $field }
	' <<<"$table"
}

_brprof_value() { # OPTION
	local choices
	choices=$(_brprof_field "$1" 5)
	case ${choices:+CHOICE}:$(_brprof_field "$1" 4) in
	CHOICE:*) _brprof_offer "$choices" ;;
	':YES|NO') _brprof_offer 'yes no' ;;
	:FILE | :OUT | :PATH | :PERF_DATA) _filedir ;;
	:DIR) _filedir -d ;;
	:PID) _brprof_offer "$(cd /proc && echo [0-9]*)" ;;
	:UNIT) _brprof_offer "$(systemctl list-units --type=service,scope --plain --no-legend \
		2>/dev/null | awk '$1 ~ /^[[:alnum:]@_.:-]+$/ { print $1 }')" ;;
	esac
}

# Hands the words from this one on to their own completion, which counts them as bash split them.
_brprof_recorded_command() { # INDEX
	local index=0 typed='' before
	printf -v before %s "${words[@]:0:$1}"
	while ((${#typed} < ${#before})); do
		typed+=${COMP_WORDS[index++]}
	done
	_command_offset "$index"
}

# Completes an option, its value or an operand. The command's own words begin at `next`.
_brprof_arguments() {
	local table operands ended=false
	table=$(_brprof_help --help=table)
	operands=$(sed -n 's/^operands\t//p' <<<"$table")

	for (( ; next < cword; next++)); do
		if [[ ${words[next]} == -- ]]; then
			ended=true
			((next++))
			break
		fi
		[[ ${words[next]} != -* && $operands == command ]] && ended=true && break
		[[ $(_brprof_field "${words[next]}" 4) ]] && ((next++))
	done

	if ! $ended && { $split || ((next > cword)); }; then
		_brprof_value "$prev"
	elif ! $ended && [[ $cur == -* || ! $operands ]]; then
		_brprof_offer "$(awk -F '\t' '$1 == "option" { print "--" $2 }' <<<"$table")"
	elif [[ $operands == command ]]; then
		_brprof_recorded_command "$next"
	elif [[ $operands == files ]]; then
		_filedir
	fi
}

_brprof() {
	local cur prev words cword split
	_init_completion -s -n : || return

	local command=("${words[0]/#\~\//$HOME/}") next=1 commands own='--help --version'
	while commands=$(_brprof_help --help | sed -n '/^Commands:$/,/^$/s/^  \([^ ]*\) .*/\1/p') &&
		[[ $commands ]]; do
		if ((next == cword)); then
			[[ $cur == -* ]] && commands=$own
			_brprof_offer "$commands"
			return
		fi
		grep -qxF -- "${words[next]}" <<<"$commands" || return
		command+=("${words[next++]}")
		own=--help
	done
	_brprof_arguments
}

complete -F _brprof brprof brprofd
