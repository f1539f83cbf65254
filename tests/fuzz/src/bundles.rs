//! Packed bundles.

use isotherm_bundles::{Bundle, SecretKey};

use super::Target;

/// The smallest component there is. What a component holds is for wasmtime to parse.
pub(super) const COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";

/// A packed bundle is accepted only as it was packed.
pub(crate) fn packed() -> Target {
    let yaml = b"{name: tiny, version: 1.0.0, kind: join, abi: 1, description: Joins nothing}";
    let bundle = Bundle::new(yaml, COMPONENT).unwrap();
    let key: SecretKey = format!("isotherm-secret-1:{}", "07".repeat(32)).parse().unwrap();
    let samples = vec![bundle.pack(), bundle.signed(&key).pack()];
    Target::new(samples.clone(), "", move |input| {
        let Ok(unpacked) = Bundle::unpack(input) else { return false };
        assert!(samples.iter().any(|sample| sample == input), "a change went unnoticed");
        assert_eq!(unpacked.pack(), input);
        true
    })
}
