#include "tools/bench/handshake_cost.h"

#include <err.h>
#include <sodium.h>

#include "base/reclaim.h"
#include "tools/bench/trial.h"
#include "tools/rig/traffic.h"
#include "tunnels/wireguard/handshake.h"
#include "tunnels/wireguard/timestamp.h"

enum { HANDSHAKES = 1001 };

static double microseconds_since(uint64_t start)
{
	return (double)(rte_rdtsc() - start) * US_PER_S / (double)rte_get_tsc_hz();
}

static double time_x25519(const struct identity *initiator)
{
	uint8_t shared[KEY_LEN];
	uint64_t start = rte_rdtsc();
	int failed = crypto_scalarmult_base(shared, initiator->private_key);

	for (unsigned i = 0; i < 3; i++)
		failed |= crypto_scalarmult(shared, initiator->private_key,
					    rig_tunnel->identity.public_key);
	if (failed)
		errx(EXIT_FAILURE, "X25519 failed");
	return microseconds_since(start);
}

static double time_response(const struct identity *initiator, instant_t now)
{
	struct endpoint sender = peer_endpoint(rig_keypair(0)->peer);
	struct initiation message = { .type = MESSAGE_INITIATION };
	struct noise_peer gateway = { 0 };
	struct cookie_holder cookie = { 0 };
	uint8_t timestamp[TIMESTAMP_LEN];
	struct noise noise;

	memcpy(gateway.public_key, rig_tunnel->identity.public_key, KEY_LEN);
	timestamp_next(timestamp, now, now);
	noise_write_initiation(&noise, initiator, &gateway, timestamp, &message);
	cookie_add_macs(&cookie, gateway.public_key, &message, sizeof message, now);

	uint64_t start = rte_rdtsc();
	enum drop reason = handshake_receive(rig_tunnel, &message, sizeof message, &sender, false,
					     now, &(const struct peer *){ NULL });

	reclaim();
	if (reason)
		errx(EXIT_FAILURE, "a handshake was refused: %s", drop_name(reason));
	return microseconds_since(start);
}

static void measure(const void *input, void *result)
{
	static double responses[HANDSHAKES], x25519[HANDSHAKES];
	static struct doorbell no_thread;
	struct peer_config config = { 0 };
	uint8_t private_key[KEY_LEN];
	struct identity initiator;
	struct error error;

	rig_set_up(&(struct rig_plan){ rig_instances(1), &nic_ops, .peer_count = 1 });
	instances[instance_count++] =
		instance_create(0, 1); /* its queue has room for all the responses */
	instances[0]->rx_bell = &no_thread;
	randombytes_buf(private_key, sizeof private_key);
	identity_set(&initiator, private_key);
	memcpy(config.public_key, initiator.public_key, KEY_LEN);
	peer_set(rig_tunnel, &config, &error);
	for (unsigned i = 0; i < HANDSHAKES; i++) {
		responses[i] = time_response(&initiator, clock_now() + SECONDS(i));
		x25519[i] = time_x25519(&initiator);
	}
	*(struct handshake_cost *)result = (struct handshake_cost){ median(responses, HANDSHAKES),
								    median(x25519, HANDSHAKES) };
}

struct handshake_cost handshake_cost_measure(void)
{
	struct handshake_cost cost;

	in_own_process(measure, NULL, &cost, sizeof cost);
	return cost;
}
