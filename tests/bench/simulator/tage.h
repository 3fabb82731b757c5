/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A simulated branch predictor of a modern CPU's size, after Seznec's TAGE and ITTAGE. As in such
 * CPUs, its history is the path of taken branches. It uses no library, since it runs in Valgrind.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each predicts a branch, learns what it did, and gives whether the prediction was wrong. */
bool tage_misses_direction(uint64_t branch, bool taken);
bool tage_misses_target(uint64_t branch, uint64_t target);

/* Call this for every taken branch, after its prediction. */
void tage_add_to_path(uint64_t branch, uint64_t target);
