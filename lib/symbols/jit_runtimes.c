/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/symbols/jit_runtimes.h"

/*
 * Java writes one map as it exits, so it must not reuse the addresses of code that it has replaced.
 * Releases before 17 cannot write the map, and would refuse to start without the first flag.
 */
#define JAVA_FLAGS                                                                                 \
	"-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "  \
	"-XX:+PreserveFramePointer -XX:-MethodFlushing"

const struct jit_runtime jit_runtimes[] = {
	{ "Java", { "libjvm.so" }, "java", "JAVA_TOOL_OPTIONS", JAVA_FLAGS },
	{ "Node.js",
	  { "node", "nodejs", "libnode.so" },
	  "node",
	  "NODE_OPTIONS",
	  "--perf-basic-prof --interpreted-frames-native-stack" },
	{ "Python", { "python3", "libpython3" }, NULL, "PYTHONPERFSUPPORT", "1" },
	{ ".NET", { "libcoreclr.so" }, NULL, "DOTNET_PerfMapEnabled", "1" },
	{ "Erlang", { "beam.smp" }, "erl", "ERL_AFLAGS", "+JPperf true" },
	{ 0 },
};

/* Of two flags that disagree, a runtime takes the later. */
void jit_runtime_prepare(const struct jit_runtime *runtime)
{
	const char *own = getenv(runtime->variable);
	AUTO_FREE char *joined = NULL;

	if (!own || !*own) {
		setenv(runtime->variable, runtime->value, true);
	} else if (runtime->program) {
		joined = xasprintf("%s %s", runtime->value, own);
		setenv(runtime->variable, joined, true);
	}
}
