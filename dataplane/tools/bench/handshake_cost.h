#pragma once

/* Medians, taken in turns on one core. */
struct handshake_cost {
	double answer_us; /* from the received message to the queued response */
	double x25519_us; /* three multiplications and one of the base point */
};

struct handshake_cost handshake_cost_measure(void);
