/* SPDX-License-Identifier: BSD-2-Clause */
/* Usage: PROGRAM BITCODE... Optimizes each file with LLVM, and prints its assembly. */
#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>

#define TRIPLE "x86_64-pc-linux-gnu"

static int compile(const char *path, LLVMTargetMachineRef machine)
{
	LLVMMemoryBufferRef bitcode, assembly;
	LLVMModuleRef module;
	char *error;

	if (LLVMCreateMemoryBufferWithContentsOfFile(path, &bitcode, &error) ||
	    LLVMParseBitcodeInContext2(LLVMContextCreate(), bitcode, &module) ||
	    LLVMRunPasses(module, "default<O2>", machine, LLVMCreatePassBuilderOptions()) ||
	    LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMAssemblyFile, &error,
						&assembly))
		return -1;
	fwrite(LLVMGetBufferStart(assembly), 1, LLVMGetBufferSize(assembly), stdout);
	LLVMContextDispose(LLVMGetModuleContext(module));
	return 0;
}

int main(int argc, char **argv)
{
	LLVMTargetMachineRef machine;

	LLVMInitializeX86TargetInfo();
	LLVMInitializeX86Target();
	LLVMInitializeX86TargetMC();
	LLVMInitializeX86AsmPrinter();
	machine = LLVMCreateTargetMachine(LLVMGetTargetFromName("x86-64"), TRIPLE, "", "",
					  LLVMCodeGenLevelDefault, LLVMRelocPIC,
					  LLVMCodeModelDefault);

	for (int i = 1; i < argc; i++) {
		if (compile(argv[i], machine) < 0) {
			fprintf(stderr, "cannot compile %s\n", argv[i]);
			return 1;
		}
	}
	return 0;
}
