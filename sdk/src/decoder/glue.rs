//! Carries the host's calls to a [`Decoder`].
#![allow(missing_docs, unsafe_code, clippy::all, clippy::undocumented_unsafe_blocks)]

use std::marker::PhantomData;

use self::exports::isotherm::bundle::decoder::Guest;
use super::Decoder;
use crate::abi::types;
use crate::{Parameters, instance};

wit_bindgen::generate!({
    path: "wit",
    world: "decoder-bundle",
    pub_export_macro: true,
    with: {
        "isotherm:bundle/types@1.0.0": crate::abi::types,
        "isotherm:bundle/log@1.0.0": crate::abi::log,
    },
});

pub struct Glue<D>(PhantomData<D>);

impl<D: Decoder> Guest for Glue<D> {
    fn start(parameters: types::Parameters) -> Result<(), String> {
        instance::start(|| D::start(&Parameters::from_abi(parameters)))
    }

    fn decode(topic: String, payload: Vec<u8>) -> Result<String, String> {
        Ok(instance::with(|decoder: &mut D| decoder.decode(&topic, &payload))?)
    }

    fn snapshot() -> Vec<u8> {
        instance::with(|decoder: &mut D| decoder.snapshot())
    }

    fn restore(snapshot: Vec<u8>) -> Result<(), String> {
        Ok(instance::with(|decoder: &mut D| decoder.restore(&snapshot))?)
    }
}
