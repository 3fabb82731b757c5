# SPDX-License-Identifier: BSD-2-Clause
# The figures of docs/performance.md. BENCH_ONLY=memory picks the benchmarks with that in their name.
BENCHMARKS := bench-cost $(BENCHMARKS)
LINTERS    += lint-bench

BENCH_ONLY ?=
BENCH_OUT  := $(BUILD)/tests/bench
BENCH_PATH := $(subst $() ,:,$(addprefix $(CURDIR)/tests/,system vm lookahead))

TEST_SKELETONS += $(BENCH_OUT)/ring.skel.h

.PHONY: bench-cost lint-bench

$(BENCH_OUT)/ring.skel.h: tests/bench/ring.bpf.c tests/bench/ring.h $(wildcard include/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c $< -o $(@D)/ring.bpf.o
	$(BPFTOOL) gen skeleton $(@D)/ring.bpf.o name ring_bpf > $@

$(BENCH_OUT)/aggregate.o: $(BENCH_OUT)/ring.skel.h
$(BENCH_OUT)/aggregate.o: BASE_FLAGS += -isystem $(BENCH_OUT)
$(BENCH_OUT)/aggregate: $(BENCH_OUT)/aggregate.o $(BUILD)/libbrprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

bench-cost: all $(BENCH_OUT)/aggregate
	BRPROF_BUILD=$(abspath $(BUILD)) PYTHONPATH=$(BENCH_PATH) $(PYTEST) -s tests/bench \
		-o 'python_files=bench_*.py' -o 'python_functions=bench_*' -k '$(BENCH_ONLY)'

lint-bench: $(BENCH_OUT)/aggregate
	cd tests/bench && MYPYPATH=$(BENCH_PATH) $(MYPY) *.py
