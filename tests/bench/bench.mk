# SPDX-License-Identifier: BSD-2-Clause
# Every benchmark.

BENCHMARKS := bench-cost bench-accuracy bench-diff bench-names bench-views bench-lookahead \
	$(if $(filter x86,$(BPF_ARCH)),bench-advise bench-fleet bench-inference bench-mispredictions \
		bench-runtimes bench-unwind)

# BENCH_ONLY=memory picks those parts of bench-cost that have "memory" in their name.
# FLEET passes options to bench-fleet, as in FLEET='--machines 50'.
# PGO names a part of bench-pgo, as in PGO='lua bolt' or PGO=time.
BENCH_ONLY ?=
BENCH_OUT  := $(BUILD)/tests/bench
RUN_MODULE  = cd tests && $(call test_environment,$(OUT)) $(PYTHON) -B -m

TEST_SKELETONS += $(BENCH_OUT)/ring.skel.h

.PHONY: bench bench-pgo $(BENCHMARKS)

bench: all
	set -e; for target in $(BENCHMARKS); do $(MAKE) $$target; done

$(BENCH_OUT)/ring.skel.h: tests/bench/ring.bpf.c tests/bench/ring.h $(wildcard include/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c $< -o $(@D)/ring.bpf.o
	$(BPFTOOL) gen skeleton $(@D)/ring.bpf.o name ring_bpf > $@

$(BENCH_OUT)/aggregate.o: $(BENCH_OUT)/ring.skel.h
$(BENCH_OUT)/aggregate.o: BASE_FLAGS += -isystem $(BENCH_OUT)
$(BENCH_OUT)/aggregate: $(BENCH_OUT)/aggregate.o $(BUILD)/libbrprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

# Valgrind looks for a tool by its name and platform, in a folder that also has its own files.
SIMULATOR := $(BENCH_OUT)/simulator/simulator-amd64-linux
valgrind_variable = $(shell $(PKG_CONFIG) --variable=$(1) valgrind)

$(SIMULATOR): $(wildcard tests/bench/simulator/*)
	@mkdir -p $(@D)
	ln -sf $(call valgrind_variable,prefix)/libexec/valgrind/vgpreload_core-amd64-linux.so $(@D)
	$(CC) -I. -O2 $(WARNINGS) -ffreestanding -fno-stack-protector -fno-pie -no-pie -static -nostdlib \
		-Wl,-u,_start,-Ttext-segment=$(call valgrind_variable,valt_load_address) \
		$(filter %.c,$^) $(call libs,valgrind) -lgcc-sup-amd64-linux -o $@

bench-mispredictions: all $(SIMULATOR)
	$(RUN_MODULE) bench.mispredictions

bench-cost: all $(BENCH_OUT)/aggregate
	$(call pytest,$(BUILD)) -s tests/bench \
		-o 'python_files=bench_*.py' -o 'python_functions=bench_*' -k '$(BENCH_ONLY)'

bench-accuracy bench-inference bench-runtimes bench-unwind: bench-%: all
	$(RUN_MODULE) bench.$*

bench-advise bench-diff bench-names bench-views: bench-%: all
	$(RUN_MODULE) bench.$* $(abspath $(OUT))

bench-lookahead: $(LOOKAHEAD_OUT)/sampler
	$(RUN_MODULE) bench.lookahead

bench-fleet: all $(SIMULATE)
	$(RUN_MODULE) bench.fleet $(abspath $(OUT)) $(FLEET)

bench-pgo: export BRPROF_VM_CACHE = $(abspath $(BUILD))/pgo
bench-pgo: all
	$(RUN_MODULE) bench.pgo $(abspath $(OUT))/brprof $(PGO)
