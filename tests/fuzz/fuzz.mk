# SPDX-License-Identifier: BSD-2-Clause
# libFuzzer on each parser.

# For each target. test-fuzz makes a fixed number of runs from a fixed seed instead.
FUZZ_SECONDS ?= 600
FUZZ_ONLY    ?=

FUZZ_OUT   := $(BUILD)/fuzz
FUZZERS    := $(patsubst tests/fuzz/%.c,$(FUZZ_OUT)/%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

# The parsers and what they fill. Whatever else they call comes from the ordinary library.
FUZZ_SOURCES := tests/fuzz/fuzz.c $(wildcard $(patsubst %,lib/%/*.c,profile store codec options)) \
	$(addprefix lib/base/,base.c bytes.c dict.c json.c parse.c parse_time.c sort.c text.c) \
	$(addprefix lib/import/,perf_file.c recording.c sample_record.c spool.c stream.c user_stacks.c) \
	$(wildcard lib/dwarf/*.c) lib/toolchain/file_tables.c \
	$(addprefix lib/symbols/,attribution.c dwarf_lines.c lines.c) \
	lib/symbols/archive.c lib/symbols/debug_file.c lib/unwind/x86/stack_copy.c \
	$(addprefix lib/process/,side_band_event.c space.c tracker.c) \
	$(wildcard lib/aggregate/exclusion*.c) lib/kernel/filters.c lib/source/sampling.c \
	$(wildcard lib/fleet/*.c) \
	$(addprefix daemon/,varlink/call.c config/config.c config/listeners.c) \
	$(wildcard lib/symbols/go_*.c) $(wildcard lib/symbols/jit_*.c) \
	$(addprefix lib/unwind/,unwind_rows.c x86/frame_sizes.c x86/go.c) \
	$(addprefix lib/naming/,jit_epoch.c jit_question.c) \
	lib/varlink/framing.c bpf/lookahead/x86/decode.bpf.c \
	bpf/lookahead/x86/prefixes.bpf.c

.PHONY: fuzz test-fuzz

$(FUZZ_OUT)/%.o: %.c | $(SKELETON) $(SONAMES)
	@mkdir -p $(@D)
	$(CLANG) $(BASE_FLAGS) -w $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MD -MP -c $< -o $@

$(FUZZ_OUT)/parsers.a: $(patsubst %.c,$(FUZZ_OUT)/%.o,$(FUZZ_SOURCES))
	$(RM) $@ && $(AR) qcs $@ $^

$(FUZZERS): $(FUZZ_OUT)/%: $(FUZZ_OUT)/tests/fuzz/%.o $(FUZZ_OUT)/parsers.a $(BUILD)/libbrprof.a
	$(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer -Wl,--as-needed,--start-group $^ -Wl,--end-group \
		$(LIBS) $(call libs,inih) '-Wl,--export-dynamic-symbol=curl_easy_*' -o $@

test-fuzz: all $(FUZZERS)
	$(call pytest,$(BUILD)) tests/fuzz

fuzz: all $(FUZZERS)
	FUZZ_SECONDS=$(FUZZ_SECONDS) nice $(call pytest,$(BUILD)) -s tests/fuzz -k '$(FUZZ_ONLY)'

-include $(wildcard $(FUZZ_OUT)/*/*.d $(FUZZ_OUT)/*/*/*.d)
