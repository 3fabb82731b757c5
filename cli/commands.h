/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The subcommands. Each gets its own name as argv[0], and gives the exit status, or a negative
 * errno for main to report.
 */
#pragma once

int command_record(int argc, char **argv);
int command_import(int argc, char **argv);
int command_report(int argc, char **argv);
int command_advise(int argc, char **argv);
int command_annotate(int argc, char **argv);
int command_top(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_export(int argc, char **argv);
int command_optimize(int argc, char **argv);
int command_merge(int argc, char **argv);
int command_fleet(int argc, char **argv);
int command_status(int argc, char **argv);
int command_capture(int argc, char **argv);
int command_pause(int argc, char **argv);
int command_doctor(int argc, char **argv);
