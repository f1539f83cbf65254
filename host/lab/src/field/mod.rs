//! A simulated field of sensors with drifting hot spots.
