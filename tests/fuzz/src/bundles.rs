//! Packed bundles.

use isotherm_bundles::{Bundle, SecretKey};

use super::Target;

/// The smallest component there is. What a component holds is for wasmtime to parse.
pub(super) const COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";

/// A signed bundle is accepted only as it was signed. Anyone can make an unsigned one.
pub(crate) fn packed() -> Target {
    let yaml = b"{name: tiny, version: 1.0.0, kind: join, abi: 1, description: Joins nothing}";
    let bundle = Bundle::new(yaml, COMPONENT).unwrap();
    let key: SecretKey = format!("isotherm-secret-1:{}", "07".repeat(32)).parse().unwrap();
    let samples = vec![bundle.pack(), bundle.signed(&key).pack()];
    Target::new(samples.clone(), "", move |input| {
        let Ok(unpacked) = Bundle::unpack(input) else { return false };
        assert!(unpacked.signer().is_none() || input == samples[1], "a change went unnoticed");
        assert_eq!(unpacked.pack(), input);
        true
    })
}
