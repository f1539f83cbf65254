//! Carries the host's calls to an [`Operator`], turning columns into rows and back.
#![allow(missing_docs, unsafe_code, clippy::all, clippy::undocumented_unsafe_blocks)]

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::rc::Rc;

use self::exports::isotherm::bundle::entries;
use self::exports::isotherm::bundle::operator::{Guest, Outcome, Samples};
use super::{Operator, Reading, Series};
use crate::abi::types;
use crate::{Parameters, Time, instance};

wit_bindgen::generate!({
    path: "wit",
    world: "shared-operator-bundle",
    pub_export_macro: true,
    with: {
        "isotherm:bundle/types@1.0.0": crate::abi::types,
        "isotherm:bundle/log@1.0.0": crate::abi::log,
    },
});

pub struct Glue<O>(PhantomData<O>);

fn rows(samples: Samples) -> impl Iterator<Item = Reading> {
    let Samples { names, sensor, quantity, time, value } = samples;
    let names: Vec<Rc<str>> = names.into_iter().map(Rc::from).collect();
    (0..value.len()).map(move |row| {
        let [sensor, quantity] = [sensor[row], quantity[row]].map(|n| names[n as usize].clone());
        Reading { series: Series { sensor, quantity }, time: Time(time[row]), value: value[row] }
    })
}

fn columns(readings: &[Reading]) -> Samples {
    let (mut names, mut numbers) = (Vec::new(), BTreeMap::new());
    let mut number = |name: &Rc<str>| {
        *numbers.entry(name.clone()).or_insert_with(|| {
            names.push(name.to_string());
            names.len() as u32 - 1
        })
    };
    let row = |Reading { series, time, value }: &Reading| {
        (number(&series.sensor), number(&series.quantity), time.0, *value)
    };
    let (sensor, quantity, time, value) = readings.iter().map(row).collect();
    Samples { names, sensor, quantity, time, value }
}

impl<O: Operator> Guest for Glue<O> {
    fn start(parameters: types::Parameters) -> Result<(), String> {
        instance::start(|| O::start(&Parameters::from_abi(parameters)))
    }

    fn process(now: i64, samples: Samples) -> Outcome {
        instance::with(|operator: &mut O| {
            let mut out = Vec::with_capacity(samples.value.len());
            if operator.timer().is_some_and(|due| due <= Time(now)) {
                operator.wake(Time(now), &mut out);
            }
            for reading in rows(samples) {
                match operator.quantity() {
                    Some(only) if only != &*reading.series.quantity => out.push(reading),
                    _ => operator.process(reading, &mut out),
                }
            }
            Outcome { samples: columns(&out), wake: operator.timer().map(|due| due.0) }
        })
    }

    fn snapshot() -> Vec<u8> {
        instance::with(|operator: &mut O| operator.snapshot())
    }

    fn restore(snapshot: Vec<u8>) -> Result<(), String> {
        Ok(instance::with(|operator: &mut O| operator.restore(&snapshot))?)
    }
}

impl<O> entries::Guest for Glue<O> {
    fn select(entry: u32) {
        instance::select(entry);
    }

    fn close(entry: u32) {
        instance::close(entry);
    }
}
