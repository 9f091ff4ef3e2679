#include "control/daemon.h"

#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/reclaim.h"
#include "control/closer.h"
#include "control/commands/capture.h"
#include "control/commands/commands.h"
#include "control/neighbour_helper.h"
#include "control/offload.h"
#include "control/punted.h"
#include "control/sandbox.h"
#include "control/tuntap.h"
#include "packet/inject.h"
#include "pipeline/threads.h"
#include "routing/mirror.h"
#include "routing/neighbours.h"
#include "routing/path_mtu.h"
#include "tunnels/esp/mtu.h"
#include "tunnels/wireguard/timers.h"

enum {
	VISITS_PER_TURN = 16,
	/* Timers that fall close together share a wake-up. */
	TIMER_GRAIN_MS = 25,
	/* With the bell off: ringing it for each burst would cost the packet threads more. */
	FLOOD_WAIT_MS = 1,
	BUSY_WAIT_MS = 5,
	LONGEST_WAIT_MS = LINK_INTERVAL_MS,
	/* For the last packets, such as IKE's farewell. The agent allows 3 s for the whole stop. */
	DEPARTURE_MS = 500,
};

struct daemon_state daemon_state;

static bool stopping;

static void take_signal(struct watch *watch, uint32_t events)
{
	struct signalfd_siginfo info;

	if (read(watch->fd, &info, sizeof info) != sizeof info)
		return;
	if (info.ssi_signo != SIGCHLD) {
		stopping = true;
		watch_close(watch);
	} else if (neighbour_helper_is_lost()) { /* only a new dataplane can start another */
		errx(EXIT_FAILURE, "penstock-neigh has ended or been stopped");
	}
}

static void answer_bell(struct watch *watch, uint32_t events)
{
	doorbell_silence(&punt_queues.bell);
}

static void take_from_mirror(void)
{
	uint64_t arrivals = peek(&neighbour_arrivals);

	if (mirror_update())
		peers_renew_sources();
	if (peek(&neighbour_arrivals) != arrivals)
		release_held_packets();
}

static void follow_linux(struct watch *watch, uint32_t events)
{
	take_from_mirror();
}

void daemon_watch_dataplane(int netlink_fd)
{
	static struct watch bell, netlink;

	bell = (struct watch){ punt_queues.bell.fd, answer_bell };
	netlink = (struct watch){ netlink_fd, follow_linux };
	watch_add(&bell);
	watch_add(&netlink);
}

/* Returns how long the thread may then sleep, in milliseconds. */
static int do_chores(instant_t now)
{
	path_mtu_expire(now);
	esp_tend_mtus(now);
	for (unsigned i = 0; i < trunk_count; i++)
		device_tend(trunks[i].device, now);
	sandbox_report_refusals();

	instant_t next_timer = daemon_state.revision ? timers_run(now, VISITS_PER_TURN) : NEVER;
	bool is_capturing = capture_tend(now);
	bool is_reclaiming = reclaim();
	bool is_draining = offload_tend(now);
	bool is_closing = closer_is_busy();

	if (!is_closing)
		control_socket_release_replies();
	if (next_timer <= now || mirror_is_behind())
		return 0;
	if (is_capturing || is_reclaiming || is_draining || is_closing)
		return BUSY_WAIT_MS;
	return (int)RTE_ALIGN_MUL_CEIL(RTE_MIN(next_timer - now, (instant_t)LONGEST_WAIT_MS),
				       TIMER_GRAIN_MS);
}

static void take_turn(void)
{
	if (!daemon_state.is_started) {
		watch_wait(-1);
		return;
	}
	doorbell_disarm(&punt_queues.bell);

	instant_t now = clock_now();

	tuntap_tend(now);
	if (mirror_is_behind())
		take_from_mirror();

	bool is_flooded = punted_read(now);
	int timeout_ms = do_chores(now);

	if (!timeout_ms || !punt_queues_are_empty())
		timeout_ms = 0;
	else if (is_flooded)
		timeout_ms = FLOOD_WAIT_MS;
	else
		doorbell_arm(&punt_queues.bell);
	watch_wait(punt_queues_are_empty() ? timeout_ms : 0);
}

void daemon_remove_tunnels(void)
{
	for (unsigned id = FIRST_TUNNEL_ID; id < INTERFACE_IDS; id++) {
		if (tunnel_by_id(id))
			close_tunnel(tunnel_by_id(id));
		else if (esp_tunnel_by_id(id))
			close_esp_tunnel(esp_tunnel_by_id(id));
	}
}

/* A TAP or TUN interface that never falls quiet gets only half of the time. */
static void send_last_packets(void)
{
	instant_t began = clock_now();

	while (watch_wait(0) && clock_now() < began + DEPARTURE_MS / 2)
		;
	threads_await_injected(began + DEPARTURE_MS);
}

bool daemon_run(const char *control_path, struct error *error)
{
	static struct watch signal_watch;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	(void)signal(SIGPIPE, SIG_IGN);
	watch_init();
	signal_watch = (struct watch){ signalfd(-1, &signals, SFD_CLOEXEC), take_signal };
	watch_add(&signal_watch);
	if (!control_socket_open(control_path, error))
		return false;
	while (!stopping)
		take_turn();

	if (daemon_state.is_started)
		send_last_packets();
	mirror_stop();
	threads_stop();
	daemon_remove_tunnels();
	for (unsigned id = 0; id < PORT_IDS; id++)
		if (port_by_id(id))
			tuntap_detach(&ports[id].interface);
	capture_abandon();
	while (reclaim()) /* which erases the keys */
		;
	trunks_close(); /* last, since SAs have places on their NICs */
	while (closer_is_busy())
		usleep(1000);
	neighbour_helper_stop();
	sandbox_report_refusals();
	return true;
}
