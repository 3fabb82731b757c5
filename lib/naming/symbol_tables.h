/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * All the functions of each file that is being sampled, read at its first sample. Drains are named
 * from these, so the file may be deleted or unmounted by then. A file that has no table here is
 * still read at the drain, if it is there.
 */
#pragma once

#include <systemd/sd-event.h>

#include "lib/naming/file_names.h"
#include "unwind_files.h"

struct symbol_tables;

/* `settled` is called whenever a table that was awaited is no longer. */
int symbol_tables_new(sd_event *loop, void (*settled)(void *context), void *context,
		      struct symbol_tables **result);
void symbol_tables_free(struct symbol_tables *tables);

struct symbol_table_key {
	struct digest name; /* of the path, device and inode that a drain gives the file */
	struct unwind_file contents;
};

/* Has the file read, unless that was done. The binary's witness was sampled in these contents. */
struct symbol_table_key symbol_tables_request(struct symbol_tables *tables,
					      const struct binary *binary,
					      const struct unwind_file *contents);

/* Notes that the contents were sampled at that time. Gives false if they are to be requested anew.
 */
bool symbol_tables_confirm(struct symbol_tables *tables, const struct symbol_table_key *key,
			   uint64_t sampled_at);

/* Gives false unless there is a table of the very contents that a drained binary ran. */
bool symbol_tables_look_up(const struct symbol_tables *tables, const struct binary *binary,
			   const struct offsets *offsets, struct file_names *reading);

/* Whether such a table is being read, and is worth waiting for. */
bool symbol_tables_awaited(const struct symbol_tables *tables, const struct binary *binary);

/* For when the loop does not run: hears from the workers, waiting for them briefly. */
void symbol_tables_poll(struct symbol_tables *tables);

/* Forgets the tables that are old or idle. */
void symbol_tables_expire(struct symbol_tables *tables);
