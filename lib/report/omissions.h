/* SPDX-License-Identifier: BSD-2-Clause */
/* Why a profile cannot fill some columns and views. */
#pragma once

#include "lib/base/json.h"
#include "lib/report/views.h"

/* Lists a sentence for each reason why some of the wanted features are missing. */
json *json_of_omissions(const struct code_index *code_index, unsigned int wanted);
void print_omissions(FILE *out, json *list);

/* The features that a view and its columns need, as a mask of enum feature. */
unsigned int view_wants(const struct view_spec *view);
