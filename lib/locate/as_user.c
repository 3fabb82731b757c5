/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/locate/as_user.h"

#include <sys/xattr.h>

#include "lib/process/procfs.h"

#define MAX_LINKS 8

static bool has_access_list(int name)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", name);

	return getxattr(link, "system.posix_acl_access", NULL, 0) > 0 ||
	       getxattr(link, "system.nfs4_acl", NULL, 0) > 0;
}

/* Whether the user has the `wanted` access, S_IROTH or S_IXOTH. Root and the owner always do. */
static bool permits(const struct mapping_process *user, int name, const struct stat *status,
		    mode_t wanted)
{
	bool group = status->st_mode & (wanted << 3), others = status->st_mode & wanted;
	int member;

	if (user->uid == 0 || user->uid == status->st_uid)
		return true;
	if (has_access_list(name))
		return false;
	if (group == others)
		return others;

	member = user->gid == status->st_gid
			 ? 1
			 : procfs_in_group((int32_t)user->pid, user->uid, status->st_gid);
	return member >= 0 && (member ? group : others);
}

bool user_may_read(const struct mapping_process *user, int name, const struct stat *status)
{
	return permits(user, name, status, S_IROTH);
}

struct walk {
	const struct mapping_process *user;
	int root;
	int at;
	unsigned int depth;
	unsigned int links;
	char *path;
	char *rest; /* what is left of `path` */
};

static void walk_clear(struct walk *walk)
{
	close_descriptor(&walk->root);
	close_descriptor(&walk->at);
	free(walk->path);
}

/* Continues the walk along another path, which it takes over. */
static void take_path(struct walk *walk, char *path)
{
	free(walk->path);
	walk->path = walk->rest = path;
	if (*path == '/') {
		close_descriptor(&walk->at);
		walk->at = fcntl(walk->root, F_DUPFD_CLOEXEC, 0);
		walk->depth = 0;
	}
}

static bool follow_link(struct walk *walk, int link)
{
	char target[PATH_MAX];
	ssize_t size = readlinkat(link, "", target, sizeof(target));

	if (size <= 0 || ++walk->links > MAX_LINKS)
		return false;
	take_path(walk, xasprintf("%.*s/%s", (int)size, target, walk->rest ?: ""));
	return true;
}

static bool step(struct walk *walk, const char *name, bool follow)
{
	bool up = streq(name, "..");
	AUTO_CLOSE int next = -1;
	struct stat status;

	if (!*name || streq(name, ".") || (up && !walk->depth))
		return true;
	if (fstat(walk->at, &status) < 0 || !permits(walk->user, walk->at, &status, S_IXOTH))
		return false;

	next = openat(walk->at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (next < 0 || fstat(next, &status) < 0)
		return false;
	if (S_ISLNK(status.st_mode) && (follow || walk->rest))
		return follow_link(walk, next);

	close_descriptor(&walk->at);
	walk->at = take_fd(&next);
	walk->depth += up ? -1 : 1;
	return true;
}

int user_resolve(const struct mapping_process *user, const char *root, const char *path,
		 bool follow)
{
	__attribute__((cleanup(walk_clear))) struct walk walk = {
		.user = user,
		.root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC),
		.at = -1,
	};

	if (walk.root < 0)
		return -1;

	take_path(&walk, xasprintf("/%s", path));
	while (walk.rest)
		if (!step(&walk, strsep(&walk.rest, "/"), follow))
			return -1;
	return take_fd(&walk.at);
}
