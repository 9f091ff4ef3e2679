"""Linux as the gateway uses it: devices, TAP and TUN interfaces, routes, rules and sockets."""
