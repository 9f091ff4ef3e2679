/* Setting up AF_PACKET sockets. Each of these leaves errno set when it fails. */
#pragma once

#include <arpa/inet.h>
#include <linux/if_packet.h>
#include <stdbool.h>
#include <sys/socket.h>

/* It receives nothing until it is bound to a protocol. */
static inline int packet_socket(void)
{
	return socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static inline bool packet_socket_bind(int fd, int ifindex, uint16_t protocol)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET,
				       .sll_protocol = htons(protocol),
				       .sll_ifindex = ifindex };

	return bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

static inline bool set_option(int fd, int level, int option, int value)
{
	return setsockopt(fd, level, option, &value, sizeof value) == 0;
}

/* The kernel doubles what it is given. Root of a user namespace cannot pass the system's limit. */
static inline bool set_buffer_size(int fd, int forcing_option, int option, int bytes)
{
	return set_option(fd, SOL_SOCKET, forcing_option, bytes / 2) ||
	       set_option(fd, SOL_SOCKET, option, bytes / 2);
}
