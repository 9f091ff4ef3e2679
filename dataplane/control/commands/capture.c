/*
 * The one capture goes IDLE, RECORDING, RETIRING, DELIVERING and IDLE again. Reports of its
 * progress, and then its records, leave by a socket that came with the request. If that is closed,
 * as when the agent dies, or is not read, the capture is discarded. All of this belongs to the
 * control thread.
 */
#include "control/commands/capture.h"

#include <errno.h>
#include <sodium.h>
#include <sys/socket.h>

#include "base/reclaim.h"
#include "control/commands/commands.h"
#include "pipeline/capture.h"

enum { MOST_SECONDS = 60, MOST_PACKETS = 100000, LONGEST_SNAP = 65535, MOST_INTERFACES = 64 };
enum { DELIVERY_SECONDS = 20, REPORT_INTERVAL_MS = 250, LONGEST_REPORT = 2048 };

static struct {
	enum { IDLE, RECORDING, RETIRING, DELIVERING } phase;
	struct watch reader;
	struct capture *capture;
	struct captured {
		unsigned id;
		uint64_t overflow_at_start;
	} interfaces[MOST_INTERFACES];
	unsigned interface_count;
	const char *ended_by;
	instant_t deadline; /* of recording, and then of delivering */
	instant_t next_report_at;
	uint32_t delivered;
} job;

static void finish(void)
{
	capture_destroy(job.capture);
	job.capture = NULL;
	job.phase = IDLE;
	watch_close(&job.reader);
}

/* The frames that no packet thread saw, and so no filter. A tunnel has no queue to overflow. */
static uint64_t overflow_of(unsigned id)
{
	struct device *device = is_port_id(id) ? ports[id].trunk->device : NULL;

	return device ? device->ops->losses(device).overflow : 0;
}

static bool send_report(void)
{
	json_t *report = json_pack("{s:s?}", "ended_by", job.ended_by);
	json_t *lost = put_list(report, "lost");
	char line[LONGEST_REPORT];

	put_number(report, "packets", capture_packets(job.capture));
	put_number(report, "bytes", capture_len(job.capture));
	for (unsigned i = 0; i < job.interface_count; i++) {
		uint64_t now = overflow_of(job.interfaces[i].id);
		uint64_t since = now - RTE_MIN(now, job.interfaces[i].overflow_at_start);

		json_array_append_new(lost, json_integer((json_int_t)since));
	}

	size_t len = json_dumpb(report, line, sizeof line - 1, JSON_COMPACT);

	json_decref(report);
	line[len++] = '\n';
	return send(job.reader.fd, line, len, MSG_NOSIGNAL) == (ssize_t)len;
}

/* The last report has the records' length, so that the reader can tell the whole from a part. */
static void begin_delivery(void *capture)
{
	if (job.reader.fd < 0 || !send_report()) {
		finish();
		return;
	}
	job.phase = DELIVERING;
	job.delivered = 0;
	job.deadline = clock_now() + SECONDS(DELIVERY_SECONDS);
	watch_for(&job.reader, EPOLLOUT);
}

static void stop_recording(const char *ended_by)
{
	for (unsigned i = 0; i < PORT_IDS; i++)
		publish(&ports[i].capture, NULL);
	publish(&tunnel_capture, NULL);
	job.ended_by = ended_by;
	job.phase = RETIRING;
	retire(job.capture, begin_delivery);
}

static void deliver_some(void)
{
	uint32_t left = capture_len(job.capture) - job.delivered;
	ssize_t len = send(job.reader.fd, job.capture->records + job.delivered, left, MSG_NOSIGNAL);

	if (len == left || (len < 0 && errno != EAGAIN))
		finish();
	else if (len > 0)
		job.delivered += len;
}

void capture_abandon(void)
{
	if (job.phase == RECORDING)
		stop_recording("stop");
	if (job.phase == RETIRING)
		watch_close(&job.reader);
	if (job.phase == DELIVERING)
		finish();
}

/* Before delivery, the reader has either written a byte to ask for it, or gone. */
static void serve_reader(struct watch *watch, uint32_t events)
{
	char byte;

	if (job.phase == DELIVERING)
		deliver_some();
	else if (recv(watch->fd, &byte, 1, 0) != 1)
		capture_abandon();
	else if (job.phase == RECORDING)
		stop_recording("stop");
}

/* This runs before reclaim(), which lets a new interface have the id of one that was removed. */
static void forget_removed_interfaces(void)
{
	for (unsigned i = 0; i < job.interface_count; i++)
		if (!interface_by_id(job.interfaces[i].id))
			poke(&job.capture->interface_numbers[job.interfaces[i].id], 0);
}

static void tend_recording(instant_t now)
{
	/* Before the count: the last packet makes it full too, and may come between the two. */
	bool is_full = acquire(&job.capture->is_full);

	forget_removed_interfaces();
	if (capture_packets(job.capture) == job.capture->most_packets) {
		stop_recording("packets");
	} else if (is_full) {
		stop_recording("memory");
	} else if (now >= job.deadline) {
		stop_recording("seconds");
	} else if (now >= job.next_report_at) {
		job.next_report_at = now + REPORT_INTERVAL_MS;
		send_report(); /* a reader that is behind can do without it */
	}
}

bool capture_tend(instant_t now)
{
	if (job.phase == RECORDING)
		tend_recording(now);
	else if (job.phase == DELIVERING && now >= job.deadline)
		finish();
	return job.phase != IDLE;
}

static bool read_interfaces(struct call *call, const json_t *names)
{
	job.interface_count = json_array_size(names);
	for (unsigned i = 0; i < job.interface_count; i++) {
		const char *name = json_string_value(json_array_get(names, i));
		const struct interface *interface = name ? interface_by_name(name) : NULL;

		if (!interface)
			return fail(&call->error, "The dataplane has no such port or tunnel.");
		job.interfaces[i] = (struct captured){ interface->id, overflow_of(interface->id) };
		poke(&job.capture->interface_numbers[interface->id], i + 1);
	}
	return true;
}

static bool read_filter(struct call *call, const char *field, struct capture_filter **filter)
{
	uint8_t program[FILTER_MOST_INSTRUCTIONS * FILTER_INSTRUCTION_SIZE];
	const char *hex = NULL;
	size_t size;

	if (!unpack(call, call->request, "{s?s}", field, &hex))
		return false;
	if (hex &&
	    sodium_hex2bin(program, sizeof program, hex, strlen(hex), NULL, &size, NULL) == 0)
		*filter = capture_filter_create(program, size);
	return !hex || *filter ||
	       fail(&call->error, "%s must be at most %d instructions of BPF, with no loop.", field,
		    FILTER_MOST_INSTRUCTIONS);
}

static void start_recording(int reader, unsigned seconds)
{
	job.phase = RECORDING;
	job.ended_by = NULL;
	job.deadline = clock_now() + SECONDS(seconds);
	job.next_report_at = 0;
	job.reader = (struct watch){ reader, serve_reader };
	watch_add(&job.reader);
	for (unsigned i = 0; i < job.interface_count; i++) {
		unsigned id = job.interfaces[i].id;

		publish(is_port_id(id) ? &ports[id].capture : &tunnel_capture, job.capture);
	}
}

bool command_capture(struct call *call)
{
	json_int_t seconds, packets, snap_length;
	json_t *names;

	if (!unpack(call, call->request, "{s:o, s:I, s:I, s:I}", "interfaces", &names, "seconds",
		    &seconds, "packets", &packets, "snap_length", &snap_length) ||
	    !check_list(call, "interfaces", names) ||
	    !check_range(call, "The number of interfaces", (json_int_t)json_array_size(names), 1,
			 MOST_INTERFACES) ||
	    !check_range(call, "seconds", seconds, 1, MOST_SECONDS) ||
	    !check_range(call, "packets", packets, 1, MOST_PACKETS) ||
	    !check_range(call, "snap_length", snap_length, RTE_ETHER_HDR_LEN, LONGEST_SNAP) ||
	    !check_range(call, "The number of descriptors", call->passed->count, 1, 1))
		return false;
	if (job.phase != IDLE)
		return fail(&call->error,
			    "Another capture is running; try again when it has ended.");
	job.capture = capture_create(packets, snap_length);
	if (!read_interfaces(call, names) ||
	    !read_filter(call, "port_filter", &job.capture->port_filter) ||
	    !read_filter(call, "tunnel_filter", &job.capture->tunnel_filter)) {
		capture_destroy(job.capture);
		job.capture = NULL;
		return false;
	}
	start_recording(take_fd(call, 0), seconds);
	return true;
}
