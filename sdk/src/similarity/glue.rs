//! Carries the host's calls to a [`Similarity`], turning columns into rows and back.
#![allow(missing_docs, unsafe_code, clippy::all, clippy::undocumented_unsafe_blocks)]

use std::marker::PhantomData;

use self::exports::isotherm::bundle::similarity::{Guest, Keys, Readings, Traits};
use super::{Key, Reading, Similarity};
use crate::abi::types;
use crate::{Parameters, Pass, SensorId, Time, instance, sensor, time};

wit_bindgen::generate!({
    path: "wit",
    world: "similarity-bundle",
    pub_export_macro: true,
    with: {
        "isotherm:bundle/types@1.0.0": crate::abi::types,
        "isotherm:bundle/log@1.0.0": crate::abi::log,
    },
});

/// How the ABI says "similar to nothing".
const EMPTY: Key = Key { key: 0.0, low: 1.0, high: -1.0 };

pub struct Glue<S>(PhantomData<S>);

fn rows(readings: &Readings) -> impl Iterator<Item = Reading> {
    let rows = readings.sensor.iter().zip(&readings.time).zip(&readings.value);
    rows.map(|((&sensor, &time), &value)| Reading {
        sensor: SensorId(sensor),
        time: Time(time),
        value,
    })
}

impl<S: Similarity> Guest for Glue<S> {
    fn start(parameters: types::Parameters, window: i64) -> Result<Traits, String> {
        instance::start(|| S::start(&Parameters::from_abi(parameters), time::duration(window)))?;
        let single_keys = instance::with(|similarity: &mut S| similarity.single_keys());
        Ok(Traits { single_keys, refines: S::REFINES })
    }

    fn place(places: types::Places) {
        instance::with(|similarity: &mut S| {
            sensor::rows(&places).for_each(|(sensor, at)| similarity.place(sensor, at));
        });
    }

    fn measure(readings: Readings, pass: Pass) -> Keys {
        instance::with(|similarity: &mut S| {
            let keys = rows(&readings).map(|row| similarity.measure(row, pass).unwrap_or(EMPTY));
            let (key, low, high) = keys.map(|Key { key, low, high }| (key, low, high)).collect();
            Keys { key, low, high }
        })
    }

    fn refine(left: Readings, right: Readings) -> Vec<u8> {
        instance::with(|similarity: &mut S| {
            rows(&left).zip(rows(&right)).map(|(a, b)| similarity.refine(a, b).into()).collect()
        })
    }

    fn snapshot() -> Vec<u8> {
        instance::with(|similarity: &mut S| similarity.snapshot())
    }

    fn restore(snapshot: Vec<u8>) -> Result<(), String> {
        Ok(instance::with(|similarity: &mut S| similarity.restore(&snapshot))?)
    }
}
