/* The requests of the control socket; docs/control-socket.md describes them. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "control/server.h"
#include "tunnels/esp/tunnel.h"
#include "tunnels/wireguard/peer.h"

struct call {
	json_t *request, *reply;
	struct passed_fds *passed;
	struct error error;
	bool frees_a_name; /* so the reply waits until Linux has deleted the interface */
};

/* Each returns false with a sentence in `error`. */
bool command_prepare(struct call *call);
bool command_start(struct call *call);
bool command_commit(struct call *call);
bool command_pulse(struct call *call);
bool command_status(struct call *call);
bool command_telemetry(struct call *call);
bool command_drops(struct call *call);
bool command_capture(struct call *call);
bool command_port_set(struct call *call);
bool command_port_remove(struct call *call);
bool command_tunnel_set(struct call *call);
bool command_tunnel_remove(struct call *call);
bool command_tunnel_rename(struct call *call);
bool command_tunnel_reserve(struct call *call);
bool command_routes_hold(struct call *call);
bool command_peers_set(struct call *call);
bool command_peers_remove(struct call *call);
bool command_peers_get(struct call *call);
bool command_peers_table(struct call *call);
bool command_peers_list(struct call *call);
bool command_peers_count(struct call *call);
bool command_peers_outages(struct call *call);
bool command_endpoints_collect(struct call *call);
bool command_endpoints_restore(struct call *call);
bool command_traffic_collect(struct call *call);
bool command_ipsec_set(struct call *call);
bool command_ipsec_remove(struct call *call);
bool command_ike_attach(struct call *call);
bool command_sas_count(struct call *call);
bool command_sas_list(struct call *call);
bool command_spi_reserve(struct call *call);
bool command_sa_add(struct call *call);
bool command_sa_move(struct call *call);
bool command_sa_remove(struct call *call);
bool command_sa_get(struct call *call);
bool command_sa_events(struct call *call);

/* Helpers for reading a request. Like the commands, they say what is wrong. */
bool unpack(struct call *call, json_t *object, const char *format, ...);
bool check_range(struct call *call, const char *field, json_int_t value, json_int_t least,
		 json_int_t most);
bool check_list(struct call *call, const char *field, const json_t *list);
bool check_name(struct call *call, const char *name);
bool read_key(struct call *call, const char *field, const char *base64, uint8_t key[KEY_LEN]);
bool read_endpoint(struct call *call, json_t *object, struct endpoint *endpoint);
/* The caller frees the list, whatever the result. */
bool read_prefixes(struct call *call, const json_t *object, const char *field,
		   struct prefix_list *list);
int take_fd(struct call *call, unsigned index);
struct tunnel *named_tunnel(struct call *call, const char *field);
bool for_each_entry(struct call *call, const char *field,
		    bool (*handle)(struct call *, struct tunnel *, json_t *entry));
/* An unknown key is no error, and gives NULL. */
bool find_peer(struct call *call, const struct tunnel *tunnel, const json_t *entry,
	       struct peer **peer);

/* Helpers for writing a reply. Two return the new member, which the object owns. */
void put_number(json_t *object, const char *name, uint64_t value);
void put_bytes(json_t *object, const char *name, const struct text *bytes); /* in Base64 */
json_t *put_object(json_t *object, const char *name);
json_t *put_list(json_t *object, const char *name);
void put_address(json_t *object, const char *name, struct address address);
json_t *describe_key(const uint8_t key[KEY_LEN]);
json_t *describe_endpoint(struct endpoint endpoint); /* null if there is none */

void close_tunnel(struct tunnel *tunnel); /* with its TAP or TUN interface and its socket */
void close_esp_tunnel(struct esp_tunnel *tunnel);

/* Takes one of the control thread's counters, and adds the same one of every packet thread. */
uint64_t status_total(const counter_t *counter);

/* A new interface may have the id, and so the counters, of one that is gone. */
void status_start_counting(unsigned interface_id);
void status_continue_counting(unsigned interface_id, unsigned former_id);
instant_t status_counting_since(unsigned interface_id);

bool ike_is_attached(void);

void control_socket_release_replies(void); /* once the closer is idle */
bool control_socket_open(const char *path, struct error *error);
