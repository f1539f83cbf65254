//! Reads the archive for other gateways. That touches the disk, so each request has a thread.

use foldhash::HashMap;
use isotherm_archive::Recall;
use isotherm_core::engine::Page;
use isotherm_core::overlay::Past;
use isotherm_core::{Directory, QuantityId, Reading, SensorId};

use super::{Runtime, RuntimeHandle};
use crate::api::Problem;
use crate::history::{in_background, site};
use crate::links::glances::Glance;
use crate::links::scans::{Call, Line};
use crate::views;

impl Runtime {
    /// Gives the overlay the readings of this gateway that a neighbour may have missed.
    pub(super) fn fetch_past(&mut self, past: Past) {
        let Some(handle) = self.handle.upgrade() else { return };
        let (recall, names) =
            (self.commits.archive.recall(past.from), &self.engine.sensors.directory);
        let named = |&(sensor, quantity)| {
            (
                (names.name(sensor).to_owned(), names.quantity(quantity).to_owned()),
                (sensor, quantity),
            )
        };
        let sources = past.sources.iter().map(named).collect();
        let fetching = in_background("past", move || {
            pass_on(recall, &sources, &handle).unwrap_or_else(report);
            handle.call(|it| it.engine.overlay.end_past()).ok();
        });
        if let Err(problem) = fetching {
            report(problem);
            self.engine.overlay.end_past();
        }
    }

    /// Takes a message of a scan, and begins to serve that if it is new.
    pub(super) fn on_scan(&mut self, from: &str, message: &[u8]) {
        let call = self.links.scans.take(from, message, &mut self.engine);
        let Some((call, runtime)) = call.zip(self.handle.upgrade()) else { return };
        match call {
            Call::Scan(far, wanted, points) => {
                let archive = self.commits.archive.reader();
                let serve =
                    move || site::serving::serve(&Line { far, runtime }, &archive, &wanted, points);
                in_background("scan", serve).unwrap_or_else(report);
            }
            Call::Look => {
                let own = views::sensors_of(self).filter(|it| it.node == self.manifest.node);
                let own = Vec::from_iter(own);
                if let Some(seen) = Glance::pack(&own) {
                    // Whoever gets no answer asks again.
                    seen.send(from, Default::default(), &mut self.engine).ok();
                }
            }
            Call::Seen(packed) => {
                if let Some(glance) = Glance::unpack(&packed) {
                    self.links.glances.take(from.to_owned(), glance);
                }
            }
        }
    }
}

fn report(problem: Problem) {
    tracing::error!("a neighbour cannot be given the readings that it asks for: {problem}");
}

/// The engine's numbers for each sensor and quantity that is wanted, by their names.
type Sources = HashMap<(String, String), (SensorId, QuantityId)>;

fn pass_on(mut recall: Recall, sources: &Sources, handle: &RuntimeHandle) -> Result<(), Problem> {
    let (mut names, mut numbers) = (Directory::default(), HashMap::default());
    while let Some(Page { arrivals, entries, .. }) = recall.next_page(&mut names)? {
        let own =
            arrivals.iter().map(|it| it.reading).filter(|it| entries.contains_key(&it.sensor));
        let readings = Vec::from_iter(own.filter_map(|it| {
            let name =
                || (names.name(it.sensor).to_owned(), names.quantity(it.quantity).to_owned());
            let known = numbers.entry((it.sensor, it.quantity));
            let &(sensor, quantity) = (*known.or_insert_with(|| sources.get(&name())))?;
            Some(Reading { sensor, quantity, ..it })
        }));
        if !readings.is_empty() {
            handle.call(move |it| it.engine.overlay.take_past(&readings))?;
        }
    }
    Ok(())
}
