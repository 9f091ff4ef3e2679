/* The command line, and the cases that come on standard input. Bad input exits with status 2. */
#ifndef OPTIONS_H
#define OPTIONS_H

#include "load.h"
#include "ports.h"

struct list {
	unsigned count, items[32];
};

struct options {
	struct ports_config ports;
	struct load_config load;
	struct list cases, sizes, flows, tunnels;
	const char *private_key, *private_keys, *gateway_key;
	char *to_gateway, *from_gateway;
	enum esp_cipher cipher;
	bool reads_cases;
};

struct options parse_options(int argc, char **argv);

/* Gives the peer the keys that the options have. */
void parse_keys(const struct options *o, struct peer *peer);

/* False at the end of the input. */
bool read_case(struct load_case *wanted);

#endif
