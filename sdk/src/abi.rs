//! Bindings for the interfaces that every kind of bundle shares.
#![allow(
    missing_docs,
    unsafe_code,
    unreachable_pub,
    clippy::all,
    clippy::undocumented_unsafe_blocks
)]

wit_bindgen::generate!({
    path: "wit",
    inline: "
        package isotherm:sdk;
        world shared {
            import isotherm:bundle/types@1.0.0;
            import isotherm:bundle/log@1.0.0;
        }
    ",
    world: "isotherm:sdk/shared",
    generate_all,
    generate_unused_types: true,
});

pub(crate) use isotherm::bundle::{log, types};
