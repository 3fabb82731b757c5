#compdef brprof brprofd
# SPDX-License-Identifier: BSD-2-Clause
# Completes brprof and brprofd from their own help, whose table lib/options/options.h describes.

_brprof_units() {
	local -a units=(${${(f)"$(_call_program units systemctl list-units --type=service,scope \
		--plain --no-legend 2>/dev/null)"}%% *})
	compadd "$@" -a units
}

# Adds an option to `specs`, from its row.
_brprof_option() {
	local name=$2 letter=$3 value=$4 choices=$5 help=${8//(#m)[][:\\]/\\$MATCH} action=' '

	case $value in
	('YES|NO') action='(yes no)' ;;
	(FILE|OUT|PATH|PERF_DATA) action=_files ;;
	(DIR) action='_files -/' ;;
	(PID) action=_pids ;;
	(UNIT) action=_brprof_units ;;
	esac
	[[ -n $choices ]] && action="($choices)"

	local others=${letter:+"(-$letter --$name)"} argument=${value:+":${value//:/\\:}:$action"}
	specs+=("${others}--$name${value:+=}[$help]$argument")
	[[ -z $letter ]] || specs+=("${others}-$letter${value:++}[$help]$argument")
}

# Sets `listed` to the commands that the help of `command` lists, as NAME:DESCRIPTION.
_brprof_list() {
	listed=(${(f)"$($command --help 2>/dev/null |
		sed -n '/^Commands:$/,/^$/s/^  \([^ ]*\)  */\1:/p')"})
	(( $#listed ))
}

_brprof() {
	local -a command=(${~${(Q)words[1]}}) listed specs fields own=(--help --version)
	local row MATCH MBEGIN MEND

	while _brprof_list; do
		if (( CURRENT == 2 )); then
			[[ $PREFIX == -* ]] && listed=($own)
			_describe command listed
			return
		fi
		(( ${${(@)listed%%:*}[(Ie)$words[2]]} )) || return 1
		command+=($words[2])
		own=(--help)
		shift words
		(( CURRENT-- ))
	done

	for row in ${(f)"$($command --help=table 2>/dev/null)"}; do
		fields=("${(@ps:\t:)row}")
		case $fields[1]:$fields[2] in
		(option:*) _brprof_option "$fields[@]" ;;
		(operands:files) specs+=('*:file:_files') ;;
		(operands:command) specs+=('(-)1:command:_command_names -e' '*::argument:_normal') ;;
		esac
	done
	_arguments -s -S : $specs
}

_brprof "$@"
