/* ESP whose cipher a NIC runs. Software takes whatever the NIC is not sure to get, or has left. */
#pragma once

#include "packet/framer.h"
#include "tunnels/esp/tunnel.h"
#include "tunnels/protocol.h"

/* For a padded packet whose far end the framer has. Returns whether it is finished. */
bool esp_leave_to_nic(struct framer *framer, struct packet *packet);

enum nic_verdict esp_nic_verdict(const struct batch *batch, const struct packet *packet);
