"""DHCP on the outside ports."""
