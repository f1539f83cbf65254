//! A simulated tree of gateways, running the real protocol in virtual time.
