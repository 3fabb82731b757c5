# SPDX-License-Identifier: BSD-2-Clause
# Fills a man page from the programs' own help, whose table lib/options/options.h describes.
# A line @COMMANDS@, @OPTIONS@ or @KEYS@ becomes brprof's commands, or brprofd's options or keys.

function replace(text, old, new,    result, at) {
	while ((at = index(text, old))) {
		result = result substr(text, 1, at - 1) new
		text = substr(text, at + length(old))
	}
	return result text
}

function roff(text) {
	text = replace(replace(text, "\\", "\\e"), "-", "\\-")
	text = replace(replace(text, "'", "\\(aq"), "~", "\\(ti")
	return "\\&" replace(text, "`", "\\(aq")
}

# Gives the number of lines. A page with a part missing must not look finished.
function read_help(command, option, lines,    pipe, count, line) {
	pipe = "'" programs "'/" command " " option
	while ((pipe | getline line) > 0)
		lines[++count] = line
	if (close(pipe) != 0 || !count) {
		print "cannot run " pipe "; in a cross build, set HELP_FROM" > "/dev/stderr"
		exit 1
	}
	return count
}

function print_option(field) {
	print ".TP"
	if (field[3] != "")
		printf "\\fB\\-%s\\fR, ", field[3]
	printf "\\fB%s\\fR", roff("--" field[2])
	print (field[4] == "" ? "" : " \\fI" roff(field[4]) "\\fR")
	print roff(field[8])
}

function print_options(command,    rows, count, i, field) {
	count = read_help(command, "--help=table", rows)
	for (i = 1; i <= count; i++) {
		split(rows[i], field, "\t")
		if (field[1] == "option" && field[2] != "help")
			print_option(field)
	}
}

function print_command(command,    rows, count, i, field, text) {
	count = read_help(command, "--help=table", rows)
	for (i = 1; i <= count; i++) {
		split(rows[i], field, "\t")
		sub(/^ +/, "", field[2])
		text[field[1]] = text[field[1]] roff(field[2]) "\n"
	}
	printf ".SS \"%s\"\n.B \"%s\"\n%s", command, command, text["synopsis"]
	printf ".PP\n%s", text["about"]
	print_options(command)
	if (text["example"] != "")
		printf ".PP\nExamples:\n.IP\n.EX\n%s.EE\n", text["example"]
}

# A command either lists further commands in its help, or has options.
function print_commands(command,    lines, count, i, listing, names, found, words) {
	count = read_help(command, "--help", lines)
	for (i = 1; i <= count; i++) {
		if (listing && split(lines[i], words, " ")) {
			names[++found] = words[1]
			sub(/^ *[^ ]+ +/, "", lines[i])
			if (command == "brprof")
				printf ".TP 10\n.B %s\n%s\n", words[1], roff(lines[i])
		} else {
			listing = lines[i] == "Commands:"
		}
	}
	for (i = 1; i <= found; i++)
		print_commands(command " " names[i])
	if (!found)
		print_command(command)
}

# The shipped configuration says more about a key than the help has room for.
function read_comments(comments,    line, comment) {
	while ((getline line < "config/brprofd.conf") > 0) {
		if (line ~ /^#[a-z_]+ =/)
			comments[substr(line, 2, index(line, " ") - 2)] = comment
		else if (line ~ /^# /)
			comment = comment roff(substr(line, 3)) "\n"
		else
			comment = ""
	}
}

function print_key(key, field,    value) {
	value = field[4] == "" ? "yes|no" : field[5] == "" ? field[4] : replace(field[5], " ", "|")
	printf "\\fB%s\\fR = \\fI%s\\fR", key, roff(value)
	print (field[6] == "" ? "" : " (default " roff(field[6]) ")")
}

# Neighbours that share a comment are listed together above it.
function print_keys(    comments, rows, count, i, field, key, text, pending, section) {
	read_comments(comments)
	count = read_help("brprofd", "--help=table", rows)
	for (i = 1; i <= count; i++) {
		split(rows[i], field, "\t")
		if (field[1] != "option" || field[7] == "")
			continue
		key = replace(field[2], "-", "_")
		text = comments[key] == "" ? roff(field[8]) "\n" : comments[key]
		if (text != pending)
			printf "%s", pending
		if (field[7] != section)
			print ".SS [" (section = field[7]) "]"
		print (text == pending ? ".TQ" : ".TP")
		print_key(key, field)
		pending = text
	}
	printf "%s", pending
}

BEGIN {
	release = version
	sub(/\+.*/, "", release)
	if (match(version, /\+git[0-9]+/))
		date = substr(version, RSTART + 4, 4) "-" substr(version, RSTART + 8, 2) "-" \
			substr(version, RSTART + 10, 2)
}

$0 == "@COMMANDS@" { print_commands("brprof"); next }
$0 == "@OPTIONS@"  { print_options("brprofd"); next }
$0 == "@KEYS@"     { print_keys(); next }
{
	page_line = replace(replace($0, "@RELEASE@", release), "@DATE@", date)
	page_line = replace(page_line, "@SYSCONFDIR@", sysconfdir)
	print replace(replace(page_line, "@DATADIR@", datadir), "@DOCDIR@", docdir)
}
