/* The first half of the tx stage: replay windows, and then what a packet means for its key. */
#include "pipeline/commit.h"

#include "base/lock.h"
#include "pipeline/punt.h"
#include "tunnels/wireguard/learned.h"
#include "tunnels/wireguard/session.h"

/* What a run of packets under one key adds up to. */
struct run {
	uint64_t packets, bytes;
	const struct packet *latest;
};

static __rte_always_inline void add_to_run(struct run *run, const struct packet *packet)
{
	run->packets++;
	run->bytes += packet->message_len;
	run->latest = packet;
}

static bool carried_data(struct run run)
{
	return run.bytes > run.packets * TRANSPORT_OVERHEAD;
}

static void count_run(struct worker *worker, struct traffic *of_peer, struct traffic *of_tunnel,
		      struct run run)
{
	count_shared(&of_peer->packets, run.packets, worker->instance->has_siblings);
	count_shared(&of_peer->bytes, run.bytes, worker->instance->has_siblings);
	count_traffic(of_tunnel, run.packets, run.bytes);
}

static bool continues_run(const struct packet *packet, const struct packet *first,
			  const struct packet *end)
{
	return packet < end && packet->keypair == first->keypair &&
	       packet->outcome == first->outcome;
}

/* Each of these takes the run that starts at `first`, and returns the packet after it. */
static struct packet *commit_encrypted(struct worker *worker, struct packet *first,
				       const struct packet *end, instant_t now)
{
	struct peer *peer = first->keypair->peer;
	struct packet *packet = first;
	struct run run = { 0 };

	for (; continues_run(packet, first, end); packet++)
		add_to_run(&run, packet);
	/* Also with no route, which a whole run shares: the silence then starts a handshake. */
	activity_sent(&peer->activity, carried_data(run), now);
	if (likely(first->action != ACTION_DROP))
		count_run(worker, &peer->sent,
			  &worker->counters.interfaces[peer->tunnel->interface.id].sent, run);
	return packet;
}

/* Batches under way may have been compared with the old endpoint, so they are compared again. */
static void follow_peer(struct instance *instance, struct peer *peer, const struct packet *packet)
{
	struct endpoint known = peer_endpoint(peer);

	if (endpoint_is_sender(&known, outer_ip(packet), outer_udp(packet)))
		return;

	struct endpoint sender = endpoint_of_sender(outer_ip(packet), outer_udp(packet));

	peer_set_endpoint(peer, &sender);
	learned_note(peer);
	atomic_thread_fence(memory_order_seq_cst);
	instance->tx.first_batch_after_roaming = peek(&instance->classify.batches);
}

static void hear_from_peer(struct worker *worker, struct keypair *keypair, struct run run,
			   instant_t now)
{
	const struct packet *latest = run.latest;
	struct peer *peer = keypair->peer;
	struct instance *instance = worker->instance;

	if (unlikely(latest->has_roamed ||
		     peek(&instance->tx.batches) < instance->tx.first_batch_after_roaming))
		follow_peer(instance, peer, latest);
	if (unlikely(peek(&keypair->awaits_confirmation)) && session_confirm(keypair))
		report(worker, peer, PEER_KEY_CONFIRMED);
	if (unlikely(keypair_is_about_to_expire(keypair, now)) && keypair == peek(&peer->sending))
		report(worker, peer, PEER_WANTS_HANDSHAKE);
	activity_received(&peer->activity, carried_data(run), now);
	count_run(worker, &peer->received, &worker->counters.interfaces[latest->interface].received,
		  run);
}

/* Drops the packets of a run that the window has seen. Returns the packet after the run. */
static __rte_always_inline struct packet *pass_window(struct replay_window *window,
						      struct packet *first,
						      const struct packet *end, struct run *run)
{
	struct packet *packet = first;

	for (; continues_run(packet, first, end); packet++) {
		enum drop reason = replay_commit(window, packet->counter);

		if (unlikely(reason)) {
			packet->action = ACTION_DROP;
			packet->reason = reason;
		} else {
			add_to_run(run, packet);
		}
	}
	return packet;
}

static struct packet *commit_decrypted(struct worker *worker, struct packet *first,
				       const struct packet *end, instant_t now)
{
	struct keypair *keypair = first->keypair;
	bool shared = worker->instance->has_siblings;
	struct run run = { 0 };

	if (shared)
		lock_politely(&keypair->window_lock);

	struct packet *next = pass_window(&keypair->window, first, end, &run);

	if (shared)
		rte_spinlock_unlock(&keypair->window_lock);
	if (likely(run.latest))
		hear_from_peer(worker, keypair, run, now);
	return next;
}

static struct packet *commit_encrypted_esp(struct worker *worker, struct packet *first,
					   const struct packet *end, instant_t now)
{
	struct sa *sa = first->sa;
	struct packet *packet = first;
	struct run run = { 0 };

	for (; continues_run(packet, first, end); packet++)
		if (likely(packet->action != ACTION_DROP))
			add_to_run(&run, packet);
	poke(&sa->used_at, now);
	count_run(worker, &sa->traffic, &worker->counters.interfaces[sa->tunnel->interface.id].sent,
		  run);
	return packet;
}

static struct packet *commit_decrypted_esp(struct worker *worker, struct packet *first,
					   const struct packet *end, instant_t now)
{
	struct sa *sa = first->sa;
	bool shared = worker->instance->has_siblings;
	struct run run = { 0 };

	if (shared)
		lock_politely(&sa->window_lock);

	struct packet *next = pass_window(&sa->window, first, end, &run);
	uint64_t highest = sa->window.highest;

	poke(&sa->highest_received, highest);
	if (shared)
		rte_spinlock_unlock(&sa->window_lock);
	if (unlikely(!run.latest))
		return next;
	/* A packet that has been overtaken says nothing of where the far end is now. */
	if (unlikely(run.latest->has_roamed) && run.latest->counter == highest) {
		struct endpoint sender =
			endpoint_of_sender(esp_outer_ip(run.latest), esp_outer_udp(run.latest));

		sa_report_sender(sa, &sender);
	}
	poke(&sa->used_at, now);
	count_run(worker, &sa->traffic, &worker->counters.interfaces[first->interface].received,
		  run);
	return next;
}

/* With many peers, what a commit changes is not in the cache. A batch's misses can overlap. */
static void prefetch_peers(const struct packet *packet, const struct packet *end)
{
	if (packet == end || packet->keypair == end[-1].keypair)
		return;
	for (; packet < end; packet++) {
		const struct keypair *keypair = packet->keypair;

		if (packet->outcome != OUTCOME_ENCRYPTED && packet->outcome != OUTCOME_DECRYPTED)
			continue;
		__builtin_prefetch(&keypair->peer->activity);
		if (packet->outcome == OUTCOME_DECRYPTED) {
			__builtin_prefetch(&keypair->window);
			__builtin_prefetch(
				&keypair->window.seen[packet->counter / 64 % REPLAY_WORDS]);
		}
	}
}

void commit_batch(struct worker *worker, struct batch *batch)
{
	struct packet *end = batch->packets + batch->packet_count;

	prefetch_peers(batch->packets, end);
	for (struct packet *packet = batch->packets; packet < end;) {
		if (packet->outcome == OUTCOME_ENCRYPTED)
			packet = commit_encrypted(worker, packet, end, batch->now);
		else if (packet->outcome == OUTCOME_DECRYPTED)
			packet = commit_decrypted(worker, packet, end, batch->now);
		else if (packet->outcome == OUTCOME_ENCRYPTED_ESP)
			packet = commit_encrypted_esp(worker, packet, end, batch->now);
		else if (packet->outcome == OUTCOME_DECRYPTED_ESP)
			packet = commit_decrypted_esp(worker, packet, end, batch->now);
		else
			packet++;
	}
}
