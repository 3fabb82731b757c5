/* SPDX-License-Identifier: BSD-2-Clause */
/* The screen and keys of `top`. No other file knows ncurses. */
#pragma once

#include "cli/top/view.h"

/* The caller zeroes this, and sets `file`, `span` and `nothing`. */
struct top_screen {
	struct top_view view;
	const char *file;    /* NULL for the daemon */
	uint64_t span;       /* how far back top looks; 0 if the time range is fixed */
	const char *nothing; /* what to say if there is no sample */
	bool paused;
	bool waiting; /* whether a slow query is running */
	char *error;  /* the last query's error */
	bool typing;
	void *terminal;
};

enum top_action {
	ACTION_NONE,
	ACTION_QUIT,
	ACTION_NEXT_SPAN,
};

int top_screen_open(struct top_screen *screen);
void top_screen_close(struct top_screen *screen);
void top_screen_draw(struct top_screen *screen);

/* Acts on the keys that have been pressed, without waiting for any. */
enum top_action top_screen_take_keys(struct top_screen *screen);
