//! Drivers in the sandbox.
