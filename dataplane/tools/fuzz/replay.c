/* fuzz-replay --target=NAME CORPUS: plays each line of the file, in Base64, without libFuzzer. */
#include <err.h>
#include <sodium.h>
#include <stdio.h>

#include "base/memory.h"
#include "tools/fuzz/fuzz.h"

int main(int argc, char **argv)
{
	FILE *corpus = fopen(argv[argc - 1], "r");
	unsigned played = 0;
	char *line = NULL;
	size_t room, len;

	if (!corpus)
		err(2, "%s", argv[argc - 1]);
	LLVMFuzzerInitialize(&argc, &argv);
	for (ssize_t line_len; (line_len = getline(&line, &room, corpus)) > 0; played++) {
		uint8_t *input = allocate(line_len);

		if (sodium_base642bin(input, line_len, line, line_len, "\n", &len, NULL,
				      sodium_base64_VARIANT_ORIGINAL))
			errx(2, "line %u is not Base64", played + 1);
		LLVMFuzzerTestOneInput(input, len);
		free(input);
	}
	free(line);
	return fclose(corpus) || !played;
}
