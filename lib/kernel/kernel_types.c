/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/kernel/kernel_types.h"

#include <sys/mman.h>

#include "lib/base/files.h"

#define KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"

/* libbpf ignores a name from here on, so that one structure can be declared in several shapes. */
#define FLAVOR_MARK "___"

struct names {
	char **items;
	size_t count;
};

struct extract {
	const struct btf *kernel;
	struct btf *copy;
	uint32_t *copied_as; /* by the kernel's type id: the copy's id, or 0 if not yet copied */
};

static int name_order(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static void names_clear(struct names *names)
{
	for (size_t i = 0; i < names->count; i++)
		free(names->items[i]);
	free(names->items);
}

/* Returns the type's name, or NULL if no relocation can start from such a type. */
static const char *root_name(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!type->name_off ||
	    !(btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type)))
		return NULL;
	return btf__name_by_offset(btf, type->name_off);
}

static void list_names(const struct btf *programs, struct names *names)
{
	for (uint32_t id = 1; id < btf__type_cnt(programs); id++) {
		const char *name = root_name(programs, id);
		const char *flavor = name ? strstr(name, FLAVOR_MARK) : NULL;

		if (name)
			*APPEND(names->items, names->count) = must(
				strndup(name, flavor ? (size_t)(flavor - name) : strlen(name)));
	}
	sort_array(names->items, names->count, sizeof(*names->items), name_order);
}

static uint32_t copy_type(struct extract *extract, uint32_t id)
{
	int added;

	if (!id || extract->copied_as[id])
		return extract->copied_as[id];

	added = btf__add_type(extract->copy, extract->kernel, btf__type_by_id(extract->kernel, id));
	return extract->copied_as[id] = added > 0 ? added : 0;
}

/*
 * Returns where a type refers to another, or NULL after its last reference. Adding a type moves the
 * others, so the result must not be kept.
 */
static uint32_t *reference(const struct btf *btf, uint32_t id, uint32_t number)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);

	if (btf_is_composite(type))
		return number < btf_vlen(type) ? &btf_members(type)[number].type : NULL;
	if (btf_is_array(type))
		return number == 0   ? &btf_array(type)->type
		       : number == 1 ? &btf_array(type)->index_type
				     : NULL;
	if (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type))
		return number == 0 ? &type->type : NULL;
	return NULL;
}

/* Copies the types that a type refers to. Pointers become void *: no relocation follows one. */
static void copy_contents(struct extract *extract, uint32_t id)
{
	bool pointer = btf_is_ptr(btf__type_by_id(extract->copy, id));

	for (uint32_t number = 0; reference(extract->copy, id, number); number++) {
		uint32_t target = pointer ? 0 : *reference(extract->copy, id, number);

		target = copy_type(extract, target);
		*reference(extract->copy, id, number) = target;
	}
}

static void copy_named(const struct btf *kernel, const struct btf *programs, struct btf *copy)
{
	uint32_t count = btf__type_cnt(kernel), first = btf__type_cnt(copy);
	AUTO_FREE uint32_t *copied_as = allocate(count, sizeof(*copied_as));
	__attribute__((cleanup(names_clear))) struct names names = { 0 };
	struct extract extract = { kernel, copy, copied_as };

	list_names(programs, &names);
	for (uint32_t id = 1; id < count && names.count; id++) {
		const char *name = root_name(kernel, id);

		if (name &&
		    bsearch(&name, names.items, names.count, sizeof(*names.items), name_order))
			copy_type(&extract, id);
	}
	for (uint32_t id = first; id < btf__type_cnt(copy); id++)
		copy_contents(&extract, id);
}

int kernel_types_write(int fd, const struct btf *kernel, const struct btf *programs)
{
	CLEANUP(btf__free) struct btf *copy = must(btf__new_empty());
	const void *bytes;
	uint32_t size;

	/* libbpf takes the size of a pointer from this type. */
	btf__add_int(copy, "long", sizeof(long), BTF_INT_SIGNED);
	if (kernel)
		copy_named(kernel, programs, copy);

	bytes = btf__raw_data(copy, &size);
	return write_all(fd, must((void *)bytes), size);
}

/* libbpf would read the file, which sysfs gives a page at a time. Linux 6.16 lets it be mapped. */
struct btf *kernel_types_load(void)
{
	AUTO_CLOSE int fd = open(KERNEL_TYPES_PATH, O_RDONLY | O_CLOEXEC);
	void *bytes = MAP_FAILED;
	struct stat status;
	struct btf *types;

	if (fd >= 0 && fstat(fd, &status) == 0)
		bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return btf__load_vmlinux_btf();

	types = btf__new(bytes, status.st_size);
	munmap(bytes, status.st_size);
	return types;
}
