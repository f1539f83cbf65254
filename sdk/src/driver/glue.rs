//! Carries the host's calls to a [`Driver`].
#![allow(missing_docs, unsafe_code, clippy::all, clippy::undocumented_unsafe_blocks)]

use std::marker::PhantomData;

use self::exports::isotherm::bundle::driver::{self as abi, Guest};
use super::{Description, Device, Driver, Fault, Sensor, Step};
use crate::abi::types;
use crate::{Parameters, instance, time};

wit_bindgen::generate!({
    path: "wit",
    world: "driver-bundle",
    pub_export_macro: true,
    with: {
        "isotherm:bundle/types@1.0.0": crate::abi::types,
        "isotherm:bundle/log@1.0.0": crate::abi::log,
    },
});

pub struct Glue<D>(PhantomData<D>);

impl<D: Driver> Guest for Glue<D> {
    fn start(parameters: types::Parameters) -> Result<(), String> {
        instance::start(|| D::start(&Parameters::from_abi(parameters)))
    }

    fn describe() -> abi::Description {
        let Description { sensors, fastest } = instance::with(|driver: &mut D| driver.describe());
        let sensors = sensors.into_iter().map(|Sensor { name, offset, quantities }| abi::Sensor {
            name,
            offset: offset.into(),
            quantities,
        });
        abi::Description { sensors: sensors.collect(), fastest: time::micros(fastest) }
    }

    fn advance() -> Result<abi::Step, abi::Fault> {
        let mut device = D::Device::granted()?;
        Ok(match instance::with(|driver: &mut D| driver.advance(&mut device))? {
            Step::Wait(duration) => abi::Step::Wait(time::micros(duration)),
            Step::Done(values) => abi::Step::Done(values),
        })
    }
}

impl From<abi::Fault> for Fault {
    fn from(abi::Fault { cause, reason, hint }: abi::Fault) -> Self {
        Self { cause, reason, hint }
    }
}

impl From<Fault> for abi::Fault {
    fn from(Fault { cause, reason, hint }: Fault) -> Self {
        Self { cause, reason, hint }
    }
}
