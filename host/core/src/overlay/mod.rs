//! The protocol that joins readings across a tree of gateways.
