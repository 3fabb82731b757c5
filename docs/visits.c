// SPDX-License-Identifier: BSD-2-Clause
/*
 * The example of tutorial.md. It makes up a web server's log, and counts each user's visits.
 * It is slow on purpose, and -DBETTER_HASH mends it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USERS 500
#define BUCKETS 4096

struct user {
	struct user *next;
	long visits;
	char name[32];
};

static struct user *table[BUCKETS];

static unsigned hash(const char *name)
{
	unsigned sum = 0;

	while (*name)
#ifdef BETTER_HASH
		sum = sum * 31 + *name++;
#else
		sum = sum + *name++;
#endif
	return sum % BUCKETS;
}

__attribute__((noinline)) static struct user *find_user(const char *name)
{
	struct user **bucket = &table[hash(name)], *user;

	for (user = *bucket; user; user = user->next)
		if (strcmp(user->name, name) == 0)
			return user;

	user = calloc(1, sizeof(*user));
	if (!user)
		abort();
	strcpy(user->name, name);
	user->next = *bucket;
	return *bucket = user;
}

/* Copies the line's first field in lower case, without quotes and escapes. */
__attribute__((noinline)) static void read_name(const char *line, char *name)
{
	for (; *line != ' '; line++) {
		if (*line == '"')
			continue;
		if (*line == '\\')
			*name++ = *++line;
		else if (*line >= 'A' && *line <= 'Z')
			*name++ = *line - 'A' + 'a';
		else
			*name++ = *line;
	}
	*name = 0;
}

int main(int argc, char **argv)
{
	static char lines[USERS][64];
	long count = argc > 1 ? atol(argv[1]) : 30000000;
	char name[32];

	for (int i = 0; i < USERS; i++)
		sprintf(lines[i], "user%03d GET /index.html", i);

	for (long i = 0; i < count; i++) {
		read_name(lines[i * 7 % USERS], name);
		find_user(name)->visits++;
	}

	printf("user042 came %ld times\n", find_user("user042")->visits);
	return 0;
}
