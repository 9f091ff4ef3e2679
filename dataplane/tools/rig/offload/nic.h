/*
 * An 82599 for tests: DPDK's null device, given the NIC's rte_security interface and its limits,
 * with the cipher in software. It also has the habits of the ixgbe driver that matter:
 *
 *   - A frame is encrypted when it leaves, with whatever is then in its SA's slot.
 *   - Removing an SA disables that direction until another is added. Cleartext then leaves as it
 * is.
 *   - Transmit contexts are told apart by 8 bits of the slot.
 *   - An SA is removed by its SPI. A key is read through the caller's pointer, as 16 bytes.
 *   - A flow rule succeeds when the table is full, and only a flush frees it.
 *   - Starting the port empties the tables.
 *
 * Distributions leave out the headers for writing a driver, so the linker puts this in front of
 * the null device. Sessions go through DPDK's own rte_security. The test's thread calls these.
 */
#pragma once

#include <rte_mbuf.h>
#include <stdbool.h>

enum { NIC_FRAME_ROOM = 1600, NIC_KEY_LEN = 20 };

struct wire_frame {
	unsigned len;
	uint8_t bytes[NIC_FRAME_ROOM];
};

/* The test sets the first group, and reads the second. */
struct simulated_nic {
	bool has_security, refuses_sessions, refuses_flows;
	bool takes_session_by_pointer; /* in a flow's action, as newer drivers do */
	const char *driver;

	char device[32]; /* for a device_config */
	unsigned outbound_sas, inbound_sas, addresses, flows;
	uint64_t encrypted, decrypted, rx_offloads, tx_offloads;
};

struct simulated_nic *nic_plug(bool has_security);

/* A frame comes from the wire. `flags` are added to the NIC's own. */
void nic_receive(struct simulated_nic *nic, const struct wire_frame *frame, uint64_t flags);

/* The next frame leaves, from each queue in turn. Until then it waits in its ring. */
bool nic_send(struct simulated_nic *nic, struct wire_frame *frame);

/* AES-128-GCM in place, on ESP from its header to its tag. Returns whether the tag is right. */
bool esp_gcm(const uint8_t key[NIC_KEY_LEN], uint8_t *esp, unsigned len, bool encrypts);
