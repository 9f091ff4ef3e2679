"""IKEv2 in strongSwan's terms: what charon is told, and what its replies mean."""
