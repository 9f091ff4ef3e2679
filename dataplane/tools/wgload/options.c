#include "options.h"

#include <err.h>
#include <getopt.h>
#include <sodium.h>

static const char USAGE[] =
	"usage: wgload --lan SOCKET --wan SOCKET --private-key KEY --gateway-key KEY [options]\n"
	"       wgload --lan SOCKET --wan SOCKET --to-gateway SA --from-gateway SA --cases LIST\n"
	"       wgload --genkey\n"
	"  --lan, --wan SOCKET  the gateway's memif sockets: a path, or @name if abstract;\n"
	"                       or pci:ADDRESS, a NIC on vfio-pci that is cabled to it\n"
	"  --second-lan SOCKET  a further inside port, for route and the cost of aes128gcm\n"
	"  --private-key KEY    the rig's private key, base64\n"
	"  --private-keys FILE  or one on each line, for as many tunnels\n"
	"  --gateway-key KEY    the gateway's public key, base64\n"
	"  --to-gateway SA      the ESP SA that the rig sends under, as SPI:KEY. The SPI is\n"
	"                       decimal; the key, then its salt or HMAC key, are base64\n"
	"  --from-gateway SA    the one that the gateway sends under\n"
	"  --cipher NAME        aes128gcm, aes256gcm, chacha20poly1305 or aes256cbc (aes128gcm)\n"
	"  --cases LIST         of encrypt,decrypt,both,handshake,esp-encrypt,esp-decrypt,\n"
	"                       route,forward,forward-back,count (encrypt,decrypt); the\n"
	"                       last four need no keys\n"
	"  --sizes LIST         inner IP packet sizes, from 46 to the MTU, or imix (46,562,1420)\n"
	"  --flows LIST         flow counts, 1 to 32768 (1,1024)\n"
	"  --tunnels LIST       how many of the tunnels take turns (1)\n"
	"  --read-cases         in place of those lists, lines on standard input:\n"
	"                       NAME SIZE FLOWS TUNNELS PACKETS_A_SECOND, 0 for no limit\n"
	"  --mtu N              the tunnel's, 1420 to 8920 (1420)\n"
	"  --vlan N             an 802.1Q tag for the frames of every link\n"
	"  --windows N          timed windows per case, or handshakes, up to 99 (15)\n"
	"  --window-ms N        length of one (40); at most 20 s of them per case\n"
	"  --verify-every N     check one packet in N in full (1021)\n"
	"  --core N             the core to run on (0)\n"
	"  --same-core          the gateway runs on that core too: take turns with it and\n"
	"                       count only its time (needs real-time scheduling)\n"
	"  --log2-ring N        ring size (11)\n"
	"  --buffer-size N      buffer size (1600; 9216 with a larger MTU)\n"
	"  --timeout N          seconds to wait for a link, for ARP, for a handshake (10)\n"
	"  --genkey             print a new private key and its public key\n"
	"exit status: 0 fine, 1 the gateway failed, 2 usage or set-up\n";

/* A case must end well before its session is due for renewal, at 120 s. */
static const double MAX_CASE_SECONDS = 20;

enum { USUAL_MTU = 1420, LARGEST_MTU = 8920 };

static unsigned parse_number(const char *text, unsigned long min, unsigned long max)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (end == text || *end || value < min || value > max)
		errx(2, "'%s' is not a number from %lu to %lu", text, min, max);
	return value;
}

static unsigned parse_size(const char *text)
{
	return strcmp(text, "imix") ? parse_number(text, MIN_SIZE, LARGEST_MTU) : IMIX;
}

static unsigned parse_flows(const char *text)
{
	return parse_number(text, 1, MAX_FLOWS);
}

static unsigned parse_tunnels(const char *text)
{
	return parse_number(text, 1, MAX_TUNNELS);
}

static unsigned parse_case(const char *text)
{
	for (unsigned i = 0; i < DIRECTIONS; i++)
		if (!strcmp(text, direction_names[i]))
			return i;
	errx(2, "no case is called '%s'", text);
}

static enum esp_cipher parse_cipher(const char *text)
{
	for (enum esp_cipher cipher = 0; cipher < ESP_CIPHERS; cipher++)
		if (!strcmp(text, esp_suites[cipher].name))
			return cipher;
	errx(2, "no cipher is called '%s'", text);
}

static struct list parse_list(char *text, unsigned (*parse_item)(const char *))
{
	struct list list = { 0 };

	for (char *item; (item = strsep(&text, ","));) {
		if (list.count == RTE_DIM(list.items))
			errx(2, "a list is too long");
		list.items[list.count++] = parse_item(item);
	}
	return list;
}

static void parse_key(uint8_t *key, size_t key_len, const char *text, const char *option)
{
	size_t len;

	if (!text ||
	    sodium_base642bin(key, key_len, text, strlen(text), NULL, &len, NULL,
			      sodium_base64_VARIANT_ORIGINAL) ||
	    len != key_len)
		errx(2, "%s needs a base64 key of %zu bytes", option, key_len);
}

static void parse_sa(struct esp_sa *sa, enum esp_cipher cipher, char *text, const char *option)
{
	const char *spi = strsep(&text, ":");

	if (!spi || !text)
		errx(2, "%s needs SPI:KEY", option);
	sa->cipher = cipher;
	sa->spi = parse_number(spi, 1, UINT32_MAX);
	parse_key(sa->keys, esp_suites[cipher].keys_len, text, option);
	esp_start(sa);
}

static void print_new_key_pair(void)
{
	uint8_t keys[2][WG_KEY_LEN];
	char text[2][sodium_base64_ENCODED_LEN(WG_KEY_LEN, sodium_base64_VARIANT_ORIGINAL)];

	randombytes_buf(keys[0], WG_KEY_LEN);
	crypto_scalarmult_base(keys[1], keys[0]);
	for (int i = 0; i < 2; i++)
		sodium_bin2base64(text[i], sizeof text[i], keys[i], WG_KEY_LEN,
				  sodium_base64_VARIANT_ORIGINAL);
	printf("%s %s\n", text[0], text[1]);
}

struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "lan", required_argument, NULL, 'l' },
		{ "wan", required_argument, NULL, 'w' },
		{ "private-key", required_argument, NULL, 'k' },
		{ "private-keys", required_argument, NULL, 'K' },
		{ "tunnels", required_argument, NULL, 'u' },
		{ "read-cases", no_argument, NULL, 'i' },
		{ "mtu", required_argument, NULL, 'M' },
		{ "vlan", required_argument, NULL, 'V' },
		{ "gateway-key", required_argument, NULL, 'g' },
		{ "second-lan", required_argument, NULL, 'L' },
		{ "to-gateway", required_argument, NULL, 'T' },
		{ "from-gateway", required_argument, NULL, 'F' },
		{ "cipher", required_argument, NULL, 'e' },
		{ "cases", required_argument, NULL, 'c' },
		{ "sizes", required_argument, NULL, 's' },
		{ "flows", required_argument, NULL, 'f' },
		{ "windows", required_argument, NULL, 'n' },
		{ "window-ms", required_argument, NULL, 'm' },
		{ "verify-every", required_argument, NULL, 'v' },
		{ "core", required_argument, NULL, 'C' },
		{ "log2-ring", required_argument, NULL, 'r' },
		{ "buffer-size", required_argument, NULL, 'b' },
		{ "same-core", no_argument, NULL, 'S' },
		{ "timeout", required_argument, NULL, 't' },
		{ "genkey", no_argument, NULL, 'G' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct options o = {
		.ports = { .log2_ring = 11, .buffer_size = 1600, .timeout = 10 },
		/* A prime, so that the samples visit every flow and every place in a batch. */
		.load = { .windows = 15, .window_seconds = 0.04, .verify_every = 1021 },
		.cases = { 2, { ENCRYPT, DECRYPT } },
		.sizes = { 3, { 46, 562, 1420 } },
		.flows = { 2, { 1, 1024 } },
		.tunnels = { 1, { 1 } },
	};

	for (int c; (c = getopt_long(argc, argv, "", known, NULL)) != -1;) {
		switch (c) {
		case 'l':
			o.ports.devices[0] = optarg;
			break;
		case 'w':
			o.ports.devices[1] = optarg;
			break;
		case 'k':
			o.private_key = optarg;
			break;
		case 'K':
			o.private_keys = optarg;
			break;
		case 'u':
			o.tunnels = parse_list(optarg, parse_tunnels);
			break;
		case 'i':
			o.reads_cases = true;
			break;
		case 'M':
			tunnel_mtu = parse_number(optarg, USUAL_MTU, LARGEST_MTU);
			break;
		case 'V':
			o.ports.vlan = parse_number(optarg, 1, 4094);
			break;
		case 'g':
			o.gateway_key = optarg;
			break;
		case 'L':
			o.ports.devices[2] = optarg;
			break;
		case 'T':
			o.to_gateway = optarg;
			break;
		case 'F':
			o.from_gateway = optarg;
			break;
		case 'e':
			o.cipher = parse_cipher(optarg);
			break;
		case 'c':
			o.cases = parse_list(optarg, parse_case);
			break;
		case 's':
			o.sizes = parse_list(optarg, parse_size);
			break;
		case 'f':
			o.flows = parse_list(optarg, parse_flows);
			break;
		case 'n':
			o.load.windows = parse_number(optarg, 1, MAX_WINDOWS);
			break;
		case 'm':
			o.load.window_seconds = parse_number(optarg, 1, 10000) / 1e3;
			break;
		case 'v':
			o.load.verify_every = parse_number(optarg, 1, 1000000);
			break;
		case 'C':
			o.ports.core = parse_number(optarg, 0, CPU_SETSIZE - 1);
			break;
		case 'r':
			o.ports.log2_ring = parse_number(optarg, 8, 14);
			break;
		case 'b':
			o.ports.buffer_size = parse_number(optarg, 1536, MAX_FRAME);
			break;
		case 'S':
			o.ports.same_core = true;
			break;
		case 't':
			o.ports.timeout = parse_number(optarg, 1, 600);
			break;
		case 'G':
			print_new_key_pair();
			exit(0);
		case 'h':
			fputs(USAGE, stdout);
			exit(0);
		default:
			fputs(USAGE, stderr);
			exit(2);
		}
	}
	if (optind < argc || !o.ports.devices[0] || !o.ports.devices[1]) {
		fputs(USAGE, stderr);
		exit(2);
	}
	if (tunnel_mtu > USUAL_MTU)
		o.ports.buffer_size = MAX_FRAME;
	if (o.load.windows * o.load.window_seconds > MAX_CASE_SECONDS)
		errx(2, "the windows of a case may add up to %.0f s at most", MAX_CASE_SECONDS);
	return o;
}

static void add_tunnel(const struct options *o, struct peer *peer, const char *private_key)
{
	if (peer->tunnel_count == MAX_TUNNELS)
		errx(2, "there may be %d keys at most", MAX_TUNNELS);

	struct wg_identity *id = &peer->tunnels[peer->tunnel_count++].id;

	parse_key(id->private_key, WG_KEY_LEN, private_key, "each of the rig's peers");
	parse_key(id->remote_key, WG_KEY_LEN, o->gateway_key, "--gateway-key");
	crypto_scalarmult_base(id->public_key, id->private_key);
}

void parse_keys(const struct options *o, struct peer *peer)
{
	if (o->to_gateway || o->from_gateway) {
		parse_sa(&peer->to_gateway, o->cipher, o->to_gateway, "--to-gateway");
		parse_sa(&peer->from_gateway, o->cipher, o->from_gateway, "--from-gateway");
	}
	if (o->private_key)
		add_tunnel(o, peer, o->private_key);
	if (!o->private_keys)
		return;

	FILE *file = fopen(o->private_keys, "re");

	if (!file)
		err(2, "%s", o->private_keys);
	for (char key[64]; fscanf(file, "%63s", key) == 1;)
		add_tunnel(o, peer, key);
	fclose(file);
}

bool read_case(struct load_case *wanted)
{
	char words[5][32];
	int count =
		scanf("%31s %31s %31s %31s %31s", words[0], words[1], words[2], words[3], words[4]);

	if (count == EOF)
		return false;
	if (count != RTE_DIM(words))
		errx(2, "a case is: NAME SIZE FLOWS TUNNELS PACKETS_A_SECOND");
	*wanted = (struct load_case){ parse_case(words[0]),
				      { parse_size(words[1]), parse_flows(words[2]),
					parse_tunnels(words[3]) },
				      parse_number(words[4], 0, UINT32_MAX) };
	return true;
}
