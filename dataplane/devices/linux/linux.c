#include "devices/linux/linux.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "devices/linux/receive.h"
#include "devices/linux/socket.h"
#include "devices/linux/transmit.h"

#ifndef PACKET_FANOUT_FLAG_IGNORE_OUTGOING
#define PACKET_FANOUT_FLAG_IGNORE_OUTGOING 0x4000 /* Linux 6.2; before, it does nothing */
#endif

struct linux_device {
	struct device device;
	int ifindex;
	/* The control thread's. */
	bool has_vlan[RTE_ETHER_MAX_VLAN_ID + 1];
	unsigned vlan_count;
	struct queue_pair {
		struct receive_queue *receive;
		struct transmit_queue transmit;
	} pairs[];
};

static struct linux_device *whole_of(struct device *device)
{
	return container_of(device, struct linux_device, device);
}

static struct queue_pair *pair_of(struct device *device, uint16_t queue)
{
	return &whole_of(device)->pairs[queue];
}

static uint16_t linux_receive(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			      uint16_t room)
{
	return receive_queue_take(pair_of(device, queue)->receive, frames, room);
}

static uint16_t linux_transmit(struct device *device, uint16_t queue, struct rte_mbuf **frames,
			       uint16_t count)
{
	return transmit_queue_send(&pair_of(device, queue)->transmit, frames, count);
}

static uint16_t linux_transmit_for_control(struct device *device, struct rte_mbuf **frames,
					   uint16_t count)
{
	return transmit_queue_send_beside(&pair_of(device, 0)->transmit, frames, count);
}

static bool linux_is_backed_up(struct device *device, uint16_t queue)
{
	return receive_queue_is_backed_up(pair_of(device, queue)->receive);
}

static struct backlog linux_backlog(struct device *device, uint16_t queue)
{
	return receive_queue_backlog(pair_of(device, queue)->receive);
}

static int linux_wakeup_fd(struct device *device, uint16_t queue)
{
	return receive_queue_wakeup_fd(pair_of(device, queue)->receive);
}

/* Asks the socket which device it has: that may have been renamed, or deleted and replaced. */
static bool linux_link_is_up(struct device *device)
{
	int fd = pair_of(device, 0)->transmit.fd;
	struct sockaddr_ll address = { 0 };
	socklen_t size = sizeof address;

	if (getsockname(fd, (struct sockaddr *)&address, &size))
		return false;

	struct ifreq request = { .ifr_ifindex = address.sll_ifindex };

	return !ioctl(fd, SIOCGIFNAME, &request) && !ioctl(fd, SIOCGIFFLAGS, &request) &&
	       request.ifr_flags & IFF_RUNNING;
}

static uint16_t linux_active_queues(struct device *device)
{
	return device->queues;
}

static struct device_losses linux_losses(struct device *device)
{
	struct device_losses losses = { 0 };

	for (uint16_t queue = 0; queue < device->queues; queue++)
		receive_queue_add_losses(pair_of(device, queue)->receive, &losses);
	return losses;
}

static void linux_close(struct device *device)
{
	for (uint16_t queue = 0; queue < device->queues; queue++) {
		struct queue_pair *pair = pair_of(device, queue);

		if (pair->receive)
			receive_queue_close(pair->receive);
		transmit_queue_close(&pair->transmit);
	}
	free(whole_of(device));
}

static bool set_promiscuous(struct linux_device *whole, int add_or_drop)
{
	struct packet_mreq request = { .mr_ifindex = whole->ifindex, .mr_type = PACKET_MR_PROMISC };

	return !setsockopt(whole->pairs[0].transmit.fd, SOL_PACKET, add_or_drop, &request,
			   sizeof request);
}

/* A NIC drops the tags that Linux has no VLAN interface for, unless it is promiscuous. */
static bool linux_add_port(struct device *device, uint16_t vlan, unsigned linux_index,
			   struct error *error)
{
	struct linux_device *whole = whole_of(device);

	if (!vlan || whole->has_vlan[vlan])
		return true;
	/* A device that is gone receives nothing in any case. */
	if (!whole->vlan_count && !set_promiscuous(whole, PACKET_ADD_MEMBERSHIP) && errno != ENODEV)
		return fail(error, "cannot make the device promiscuous for VLAN %u: %m", vlan);
	whole->has_vlan[vlan] = true;
	whole->vlan_count++;
	return true;
}

static void linux_remove_port(struct device *device, uint16_t vlan)
{
	struct linux_device *whole = whole_of(device);

	if (whole->has_vlan[vlan] && !--whole->vlan_count)
		set_promiscuous(whole, PACKET_DROP_MEMBERSHIP);
	whole->has_vlan[vlan] = false;
}

static const struct device_ops linux_ops = {
	.receive = linux_receive,
	.transmit = linux_transmit,
	.is_backed_up = linux_is_backed_up,
	.backlog = linux_backlog,
	.wakeup_fd = linux_wakeup_fd,
	.link_is_up = linux_link_is_up,
	.active_queues = linux_active_queues,
	.losses = linux_losses,
	.close = linux_close,
	.add_port = linux_add_port,
	.remove_port = linux_remove_port,
	.transmit_for_control = linux_transmit_for_control,
};

/* Keeps so many bytes of an incoming frame, and none of an outgoing one. */
static bool filter_incoming(int fd, uint32_t bytes)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, bytes),
	};
	struct sock_fprog program = { .len = RTE_DIM(code), .filter = code };

	return !setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
}

/*
 * Spreads flows over the queues by hash alone: merging fragments or spilling into another queue
 * would change the traffic. `group` is zero for the first, which has the kernel choose one.
 */
static bool join_fanout(int fd, int ifindex, int *group)
{
	int mode = PACKET_FANOUT_HASH | PACKET_FANOUT_FLAG_IGNORE_OUTGOING;
	int first = (mode | PACKET_FANOUT_FLAG_UNIQUEID) << 16;
	socklen_t size = sizeof *group;

	/* Between binding and joining, it would get a second copy of every frame. */
	if (!filter_incoming(fd, 0) || !packet_socket_bind(fd, ifindex, ETH_P_ALL) ||
	    !set_option(fd, SOL_PACKET, PACKET_FANOUT, *group ? *group : first) ||
	    getsockopt(fd, SOL_PACKET, PACKET_FANOUT, group, &size))
		return false;
	*group = (*group & UINT16_MAX) | mode << 16;
	return filter_incoming(fd, UINT32_MAX);
}

static bool listen_alone(int fd, int ifindex)
{
	return set_option(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, true) &&
	       packet_socket_bind(fd, ifindex, ETH_P_ALL);
}

/* One of a queue's two directions, being opened. */
struct opening {
	struct queue_pair *pair;
	const struct device_config *config;
	int ifindex;
	bool is_transmit, has_thread;
	pthread_t thread;
	int cause; /* errno, or 0 */
};

static void *open_direction(void *argument)
{
	struct opening *opening = argument;
	struct queue_pair *pair = opening->pair;
	bool is_open;

	if (opening->is_transmit) {
		is_open = transmit_queue_open(&pair->transmit, opening->ifindex,
					      opening->config->mtu);
	} else {
		pair->receive = receive_queue_open(opening->config);
		is_open = pair->receive != NULL;
	}
	opening->cause = is_open ? 0 : errno;
	return NULL;
}

/* All at once, since the kernel waits some 10 ms, for an RCU grace period, to give each its ring.
 */
static bool open_queues(struct device *device, int ifindex, const struct device_config *config)
{
	unsigned count = 2U * device->queues;
	struct opening *all = allocate(count * sizeof *all);
	int cause = 0;

	for (unsigned i = 0; i < count; i++) {
		all[i] = (struct opening){ .pair = pair_of(device, i / 2),
					   .config = config,
					   .ifindex = ifindex,
					   .is_transmit = i % 2 };
		all[i].has_thread = !pthread_create(&all[i].thread, NULL, open_direction, &all[i]);
		if (!all[i].has_thread)
			open_direction(&all[i]);
	}
	for (unsigned i = 0; i < count; i++) {
		if (all[i].has_thread)
			pthread_join(all[i].thread, NULL);
		cause = cause ? cause : all[i].cause;
	}
	free(all);
	errno = cause;
	return !cause;
}

static bool start_receiving(struct device *device, int ifindex)
{
	int group = 0;

	if (device->queues == 1)
		return listen_alone(pair_of(device, 0)->receive->fd, ifindex);
	for (uint16_t queue = 0; queue < device->queues; queue++)
		if (!join_fanout(pair_of(device, queue)->receive->fd, ifindex, &group))
			return false;
	return true;
}

/* The kernel ends a membership with its socket, even after a crash. */
static bool add_membership(int fd, int ifindex, uint16_t type, const struct rte_ether_addr *mac)
{
	struct packet_mreq request = { .mr_ifindex = ifindex, .mr_type = type };

	if (mac) {
		request.mr_alen = sizeof *mac;
		memcpy(request.mr_address, mac, sizeof *mac);
	}
	return !setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof request);
}

struct interface {
	int index;
	struct rte_ether_addr mac;
};

static bool inspect(int fd, const char *name, struct interface *interface, struct error *error)
{
	struct ifreq request = { 0 };

	/* The kernel would cut the name short, or at a colon, and find another device. */
	if (!memccpy(request.ifr_name, name, '\0', sizeof request.ifr_name) || strchr(name, ':') ||
	    ioctl(fd, SIOCGIFINDEX, &request))
		return fail(error, "there is no network device \"%s\"; `ip link` lists them", name);
	interface->index = request.ifr_ifindex;
	if (ioctl(fd, SIOCGIFHWADDR, &request) || request.ifr_hwaddr.sa_family != ARPHRD_ETHER)
		return fail(error, "%s is not an Ethernet device; choose one that is", name);
	memcpy(&interface->mac, request.ifr_hwaddr.sa_data, sizeof interface->mac);
	return true;
}

static bool refused(const char *name, struct error *error)
{
	if (errno == EPERM)
		return fail(error, "using %s needs CAP_NET_RAW and CAP_NET_ADMIN; run as root",
			    name);
	return fail(error, "cannot open packet sockets on %s: %m", name);
}

static bool find_interface(const char *name, struct interface *interface, struct error *error)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0); /* any socket can ask */

	if (fd < 0)
		return refused(name, error);

	bool found = inspect(fd, name, interface, error);

	close(fd);
	return found;
}

static bool accept_addresses(int fd, const struct interface *interface,
			     const struct rte_ether_addr *mac)
{
	return add_membership(fd, interface->index, PACKET_MR_ALLMULTI, NULL) &&
	       (rte_is_same_ether_addr(mac, &interface->mac) ||
		add_membership(fd, interface->index, PACKET_MR_UNICAST, mac));
}

struct device *linux_open(const char *name, const struct device_config *config, struct error *error)
{
	struct interface interface = { 0 };

	if (!find_interface(name, &interface, error))
		return NULL;

	struct linux_device *whole =
		allocate(sizeof *whole + config->queues * sizeof(struct queue_pair));
	struct device *device = &whole->device;

	device->ops = &linux_ops;
	whole->ifindex = interface.index;
	device->queues = config->queues;
	if (open_queues(device, interface.index, config) &&
	    start_receiving(device, interface.index) &&
	    accept_addresses(whole->pairs[0].transmit.fd, &interface, &config->mac))
		return device;
	refused(name, error);
	linux_close(device);
	return NULL;
}
