/* SPDX-License-Identifier: BSD-2-Clause */
/* Why a profile cannot fill some columns and views. */
#pragma once

#include "lib/base/json.h"
#include "lib/report/views.h"

/* A list of sentences: one for each reason that some of these features are missing. */
json *json_of_omissions(const struct code_index *code_index, unsigned int wanted);
void print_omissions(FILE *out, json *list);

/* All that a view and its columns need. */
unsigned int view_wants(const struct view_spec *view);
