/*
 * A gateway inside a test or a benchmark: the real stages on real threads, between two devices
 * that the caller simulates. Every peer has a session, or is an IPsec tunnel with its
 * SAs. A process can have one rig, once.
 *
 *     10.1.0.2 --- LAN [ gateway ] WAN --- a router --- peer N, with 10.128.N.0/24 behind it
 */
#pragma once

#include "packet/buffers.h"
#include "pipeline/threads.h"
#include "tunnels/esp/tunnel.h"
#include "tunnels/wireguard/peer.h"

enum { LAN, WAN, RIG_PORTS };
enum { RIG_LISTEN_PORT = 51820, RIG_MAX_PEERS = 4096 };

struct rig_plan {
	struct placement placement;
	const struct device_ops *ops;
	const struct aead_backend *aead; /* NULL for the fastest */
	unsigned peer_count;
	bool may_sleep;
	bool speaks_esp; /* raw, with ChaCha20-Poly1305 */
	bool uses_gcm;	 /* or with AES-256-GCM, the only AES that libsodium has */
};

extern struct device rig_devices[RIG_PORTS];
extern struct tunnel *rig_tunnel;
extern bool rig_speaks_esp, rig_uses_gcm;
extern uint8_t rig_esp_key[AEAD_KEY_LEN + ESP_SALT_LEN]; /* of every SA */
extern const struct aead_backend *rig_fastest_aead;

static inline unsigned rig_port_of(const struct device *device)
{
	return device - rig_devices;
}

/* The threads go round the cores that the process may use, from the last. */
struct placement rig_instances(unsigned instances_wanted);
struct placement rig_pipeline(unsigned serial_threads, bool serial_threads_help,
			      unsigned crypto_threads);

void rig_set_up(const struct rig_plan *wanted);
void rig_start(void);

/* For the control thread, also under traffic. Each new key has an index or SPI of its own. */
void rig_rekey(unsigned peer);
void rig_replace_peer(unsigned peer);

struct keypair *rig_keypair(unsigned peer);
struct sa *rig_outbound_sa(unsigned peer); /* both SPIs are LOWEST_SPI plus its number */

/* Sums over the packet threads. */
uint64_t rig_drops(enum drop reason); /* DROP_NONE for all */
uint64_t rig_meter(enum stage stage, size_t offset);
#define RIG_METER(stage, field) rig_meter(stage, offsetof(struct stage_meter, field))
