/*
 * penstock-filter ethernet|ip: has libpcap compile the capture filter on standard input. It prints
 * the program's bytes, or else libpcap's reason with status 1.
 *
 * It is a process of its own because the text is a user's: whatever that does to libpcap's parser
 * or optimiser, it does without privileges and for a bounded time.
 */
#include <err.h>
#include <grp.h>
#include <nss.h>
#include <pcap/pcap.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { REFUSED = 1, BROKEN = 2 };
enum { NOBODY = 65534, CPU_SECONDS = 2, LONGEST_TEXT = 8192, LINKTYPE_RAW = 101 };

static void confine(void)
{
	static const char *const databases[] = { "hosts", "networks", "ethers", "protocols",
						 "services" };

	/* `port domain` still works, but `host example.net` asks no server. */
	for (size_t i = 0; i < sizeof databases / sizeof *databases; i++)
		if (__nss_configure_lookup(databases[i], "files") != 0)
			errx(BROKEN, "cannot turn name look-ups off");
	/* A child would have CPU time of its own. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
	    setrlimit(RLIMIT_NPROC, &(struct rlimit){ 0, 0 }) != 0 ||
	    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) != 0 ||
	    setrlimit(RLIMIT_CPU, &(struct rlimit){ CPU_SECONDS, CPU_SECONDS }) != 0 ||
	    (geteuid() == 0 &&
	     (setgroups(0, NULL) != 0 || setgid(NOBODY) != 0 || setuid(NOBODY) != 0)))
		err(BROKEN, "cannot give up its privileges");
}

/* For a file, libpcap refuses words such as `inbound`, which only Linux's own BPF can run. */
static pcap_t *open_empty_file(unsigned link_type)
{
	static struct pcap_file_header header = { 0xa1b2c3d4, PCAP_VERSION_MAJOR,
						  PCAP_VERSION_MINOR, .snaplen = 65535 };
	char reason[PCAP_ERRBUF_SIZE];

	header.linktype = link_type;

	FILE *file = fmemopen(&header, sizeof header, "r");
	pcap_t *pcap = file ? pcap_fopen_offline(file, reason) : NULL;

	if (!pcap)
		errx(BROKEN, "cannot set libpcap up");
	return pcap;
}

int main(int argc, char **argv)
{
	static char text[LONGEST_TEXT + 1];
	struct bpf_program program;

	if (argc != 2 || (strcmp(argv[1], "ethernet") != 0 && strcmp(argv[1], "ip") != 0))
		errx(BROKEN, "usage: penstock-filter ethernet|ip <FILTER");
	confine();
	if (fread(text, 1, sizeof text, stdin) > LONGEST_TEXT)
		errx(BROKEN, "the filter is too long");

	pcap_t *pcap = open_empty_file(strcmp(argv[1], "ip") == 0 ? LINKTYPE_RAW : DLT_EN10MB);
	int status = pcap_compile(pcap, &program, text, 1, PCAP_NETMASK_UNKNOWN) ? REFUSED : 0;

	if (status == REFUSED)
		(void)fputs(pcap_geterr(pcap), stdout);
	else
		(void)fwrite(program.bf_insns, sizeof *program.bf_insns, program.bf_len, stdout);
	/* Not exit(): a sanitizer's leak check cannot run once the user has changed. */
	_exit(fflush(stdout) == 0 ? status : BROKEN);
}
