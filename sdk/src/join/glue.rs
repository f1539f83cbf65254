//! Carries the host's calls to a [`Join`], and drains each batch in pieces.
#![allow(missing_docs, unsafe_code, clippy::all, clippy::undocumented_unsafe_blocks)]

use std::marker::PhantomData;
use std::ops::Range;

use self::exports::isotherm::bundle::{join as abi, quota};
use super::{Arrival, Found, Join, Note, ReadingId, Setting};
use crate::abi::types;
use crate::similarity::Key;
use crate::{Parameters, Pass, SensorId, Time, instance, sensor, time};

wit_bindgen::generate!({
    path: "wit",
    world: "join-bundle-with-quota",
    pub_export_macro: true,
    with: {
        "isotherm:bundle/types@1.0.0": crate::abi::types,
        "isotherm:bundle/log@1.0.0": crate::abi::log,
    },
});

pub struct Glue<J>(PhantomData<J>);

struct Served<J> {
    join: J,
    batch: Option<Batch>,
}

struct Batch {
    arrivals: abi::Arrivals,
    pass: Pass,
    /// The rows that have yet to be dealt with.
    left: Range<usize>,
}

fn row(arrivals: &abi::Arrivals, n: usize) -> Arrival {
    Arrival {
        id: ReadingId(arrivals.id[n]),
        sensor: SensorId(arrivals.sensor[n]),
        now: Time(arrivals.now[n]),
        expiry: Time(arrivals.expiry[n]),
        key: Key { key: arrivals.key[n], low: arrivals.low[n], high: arrivals.high[n] },
    }
}

impl<J: Join> abi::Guest for Glue<J> {
    fn start(parameters: types::Parameters, setting: abi::Setting) -> Result<(), String> {
        let abi::Setting { window, radius, single_keys } = setting;
        let setting = Setting { window: time::duration(window), radius, single_keys };
        instance::start(|| {
            let join = J::start(&Parameters::from_abi(parameters), setting)?;
            Ok(Served { join, batch: None })
        })
    }

    fn place(places: types::Places) {
        instance::with(|served: &mut Served<J>| {
            sensor::rows(&places).for_each(|(sensor, at)| served.join.place(sensor, at));
        });
    }

    fn push(arrivals: abi::Arrivals, pass: Pass) {
        let batch = Batch { left: 0..arrivals.id.len(), arrivals, pass };
        instance::with(|served: &mut Served<J>| served.batch = Some(batch));
    }

    fn pull(limit: u32) -> abi::Pairs {
        instance::with(|Served { join, batch }: &mut Served<J>| {
            let Batch { arrivals, pass, left } = batch.as_mut().expect("the host pushes first");
            let mut counts = Vec::with_capacity(left.len());
            // Room for the last arrival to overshoot, since growing would copy it all.
            let room = (limit as usize).min(left.len() * 256);
            let mut found = Found { partners: Vec::with_capacity(room + room / 4), probes: 0 };
            for n in left {
                let before = found.partners.len();
                join.arrive(row(arrivals, n), *pass, &mut found);
                counts.push((found.partners.len() - before) as u32);
                if found.partners.len() >= limit as usize {
                    break;
                }
            }
            let partners = found.partners.into_iter().map(|id| id.0).collect();
            abi::Pairs { counts, partners, probes: found.probes }
        })
    }

    fn notify(now: i64, notes: Vec<abi::Note>) {
        let convert = |note| match note {
            abi::Note::Linked((a, b)) => Note::Linked(SensorId(a), SensorId(b)),
            abi::Note::Unlinked((a, b)) => Note::Unlinked(SensorId(a), SensorId(b)),
            abi::Note::Joined((sensor, phenomenon)) => Note::Joined(SensorId(sensor), phenomenon),
            abi::Note::Left(sensor) => Note::Left(SensorId(sensor)),
        };
        instance::with(|served: &mut Served<J>| {
            notes.into_iter().for_each(|note| served.join.notify(Time(now), convert(note)));
        });
    }

    fn wants_notes() -> bool {
        J::WANTS_NOTES
    }

    fn snapshot() -> Vec<u8> {
        instance::with(|served: &mut Served<J>| served.join.snapshot())
    }

    fn restore(snapshot: Vec<u8>) -> Result<(), String> {
        Ok(instance::with(|served: &mut Served<J>| served.join.restore(&snapshot))?)
    }
}

impl<J: Join> quota::Guest for Glue<J> {
    fn set(count: u32) {
        instance::with(|served: &mut Served<J>| served.join.set_quota(count as usize));
    }
}
