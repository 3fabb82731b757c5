/* SPDX-License-Identifier: BSD-2-Clause */
/* Learns from BPF which files are being sampled, and has their symbol tables read at once. */
#pragma once

#include "lib/kernel/programs.h"
#include "lib/naming/symbol_tables.h"
#include "lib/process/tracker.h"

struct sampled_files;

/* The programs, the tracker and the tables must outlive the result. */
int sampled_files_open(const struct programs *programs, struct tracker *tracker,
		       struct symbol_tables *tables, struct sampled_files **result);
void sampled_files_free(struct sampled_files *files);

/* The descriptor is readable when BPF has reported new files. */
int sampled_files_fd(const struct sampled_files *files);

/*
 * Taking in new files has two steps. The caller brings the tracker up to date between them, so that
 * it knows the mappings of all that was read.
 */
void sampled_files_read(struct sampled_files *files);
void sampled_files_request(struct sampled_files *files);

/* Call this before a drain is named: it tells the tables how long each file was seen unchanged. */
void sampled_files_confirm(struct sampled_files *files);
