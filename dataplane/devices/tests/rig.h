/* What the tests of real devices share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include "devices/device.h"

/* Last, since its fail() is a macro. */
#include <cmocka.h>

enum { PATIENCE_S = 30, POOL_SIZE = 4095, JUMBO_MTU = 9000, POOL_ROOM = JUMBO_MTU + 22 };

extern struct rte_mempool *pool;
extern const struct rte_ether_addr port_mac;

/* Ends the process, as skipped or in CI as failed, if it may not have one. Before start_rig(). */
void enter_own_network(void);
void start_rig(void);

double now(void);

#define WAIT_UNTIL(condition) \
	for (double deadline = now() + PATIENCE_S; !(condition); usleep(200)) \
		if (now() > deadline) \
	fail_msg("never came true: %s", #condition)

/* Runs a shell command, which must succeed. */
void run(const char *format, ...) __attribute__((format(printf, 1, 2)));

int open_socket(int family, int type);

struct device *open_device(const char *name, uint16_t mtu, uint16_t queues);
void assert_refused(const char *name, const char *words);

/* A frame whose every byte follows from its length and number. */
void write_numbered(uint8_t *frame, uint16_t length, uint32_t number);
struct rte_mbuf *numbered(uint16_t length, uint32_t number);
void assert_numbered(const uint8_t *frame, size_t length, uint16_t wanted_length, uint32_t number);

void transmit_numbered(struct device *device, uint16_t queue, uint16_t length, uint32_t number);
struct rte_mbuf *await_frame(struct device *device, uint16_t queue);
void await_numbered(struct device *device, uint16_t queue, uint16_t length, uint32_t number);
void assert_silent(struct device *device, uint16_t queue);
