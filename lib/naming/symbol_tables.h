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

/* `settled` is called whenever the result of symbol_tables_awaited may have become false. */
int symbol_tables_new(sd_event *loop, void (*settled)(void *context), void *context,
		      struct symbol_tables **result);
void symbol_tables_free(struct symbol_tables *tables);

struct symbol_table_key {
	struct digest name; /* a digest of the path, device and inode that a drain gives the file */
	struct unwind_file contents;
};

/*
 * Has the file read, unless that was done. `contents` identifies the version of the file in which
 * the binary's mapping process was sampled.
 */
struct symbol_table_key symbol_tables_request(struct symbol_tables *tables,
					      const struct binary *binary,
					      const struct unwind_file *contents);

/* Notes that the file was sampled at that time. Returns false if it has to be requested anew. */
bool symbol_tables_confirm(struct symbol_tables *tables, const struct symbol_table_key *key,
			   uint64_t sampled_at);

/* Returns false unless there is a table of exactly the contents that a drained binary ran. */
bool symbol_tables_look_up(const struct symbol_tables *tables, const struct binary *binary,
			   const struct offsets *offsets, struct file_names *names);

/* Whether the binary's table is being read, and is still worth waiting for. */
bool symbol_tables_awaited(const struct symbol_tables *tables, const struct binary *binary);

/* Stands in for the loop: waits briefly for the workers, and takes their output. */
void symbol_tables_poll(struct symbol_tables *tables);

/* Forgets the tables that are old or idle. */
void symbol_tables_expire(struct symbol_tables *tables);
