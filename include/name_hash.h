/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The hash by which BPF and user space compare the names of cgroups and units. Spellings that
 * people take for one name have one hash:
 * - letter case makes no difference;
 * - \x2d is the byte that it stands for, as systemd escapes it;
 * - leading underscores are left out, as systemd names the cgroup of cpu.service _cpu.service.
 */
#pragma once

#include <linux/types.h>

enum name_escape {
	ESCAPE_NONE,
	ESCAPE_AFTER_BACKSLASH,
	ESCAPE_FIRST_DIGIT,
	ESCAPE_SECOND_DIGIT,
};

/* The hash of a name so far. It must start zeroed. */
struct name_hash {
	__u64 whole;
	__u64 template; /* for db@1.service, the hash of db@.service; 0 without an @ */
	__u64 prefix;   /* the hash up to and including the first @; 0 before it */
	__u32 escape;
	__u32 escaped_byte;
};

/* FNV-1a, with 0 for the hash of nothing. */
static inline __attribute__((always_inline)) __u64 name_hash_step(__u64 hash, __u8 byte)
{
	return ((hash ? hash : 0xcbf29ce484222325ULL) ^ byte) * 0x100000001b3ULL;
}

static inline __attribute__((always_inline)) __u8 name_lower(__u8 byte)
{
	return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

static inline __attribute__((always_inline)) void name_hash_add(struct name_hash *hash, __u8 byte)
{
	byte = name_lower(byte);
	if (byte == '\\') {
		hash->escape = ESCAPE_AFTER_BACKSLASH;
		return;
	}
	if (hash->escape == ESCAPE_AFTER_BACKSLASH && byte == 'x') {
		hash->escape = ESCAPE_FIRST_DIGIT;
		return;
	}
	if (hash->escape >= ESCAPE_FIRST_DIGIT) {
		hash->escaped_byte =
			hash->escaped_byte << 4 | ((byte & 0xf) + (byte > '9' ? 9 : 0));
		if (hash->escape++ == ESCAPE_FIRST_DIGIT)
			return;
		byte = name_lower((__u8)hash->escaped_byte);
	}
	hash->escape = ESCAPE_NONE;
	if (byte == '_' && !hash->whole)
		return;

	hash->whole = name_hash_step(hash->whole, byte);
	if (hash->prefix)
		hash->template = name_hash_step(byte == '.' ? hash->prefix : hash->template, byte);
	if (byte == '@' && !hash->prefix)
		hash->prefix = hash->whole;
}
