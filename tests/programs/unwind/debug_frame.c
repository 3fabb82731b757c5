/* SPDX-License-Identifier: BSD-2-Clause */
/* Spins below a function of debug_frame.S. */
void shifted(void (*function)(void), long bytes);

static void spin(void)
{
	for (volatile long turn = 0; turn < 50000000; turn++)
		continue;
}

int main(int argc, char **argv)
{
	(void)argv;
	shifted(spin, argc * 64L);
	return 0;
}
