//! Thins a scan. That needs no order of time, so most blocks are read whole, on every core.

use std::num::NonZero;
use std::thread;

use isotherm_core::{QuantityId, SensorId};

use super::Scan;
use super::slices::parts_of;
use crate::damage::DamageLog;
use crate::{Error, Thinning};

type Numbered = Thinning<(SensorId, QuantityId)>;

impl Scan {
    /// Adds all its readings to `named`, or stops once that is overfull. `pulse` is called after
    /// each bounded piece of work, and can end it.
    pub fn thin<E: From<Error>>(
        &mut self,
        named: &mut Thinning<(String, String)>,
        mut pulse: impl FnMut() -> Result<(), E>,
    ) -> Result<(), E> {
        let mut all: Numbered = named.emptied();
        let sources = Vec::from_iter(0..self.catalog.sources.len());
        for sources in sources.chunks(thread::available_parallelism().map_or(1, NonZero::get)) {
            for (thinned, log) in self.thin_side_by_side(sources, &all) {
                all.merge(thinned?, |key| key);
                log.met.into_iter().for_each(|damage| damage.add_to(&mut self.log.met));
            }
            pulse()?;
            if all.is_overfull() {
                break;
            }
        }
        self.slices.keep_to_possible_repeats();
        while !all.is_overfull()
            && let Some(batch) = self.next_batch()?
        {
            all.add(batch);
            pulse()?;
        }
        let names = self.directory();
        named.merge(all, |(sensor, quantity)| {
            (names.name(sensor).to_owned(), names.quantity(quantity).to_owned())
        });
        Ok(())
    }

    fn thin_side_by_side(
        &self,
        sources: &[usize],
        like: &Numbered,
    ) -> Vec<(Result<Numbered, Error>, DamageLog)> {
        let work = |source| {
            let mut log = self.log.emptied();
            (self.thin_source(source, like.emptied(), &mut log), log)
        };
        thread::scope(|scope| {
            let begin = |&source| {
                (source, thread::Builder::new().spawn_scoped(scope, move || work(source)))
            };
            let begun = Vec::from_iter(sources.iter().map(begin));
            // What no other thread has done, this one does.
            let end = |(source, thread): (_, std::io::Result<thread::ScopedJoinHandle<'_, _>>)| {
                thread.ok().and_then(|it| it.join().ok()).unwrap_or_else(|| work(source))
            };
            begun.into_iter().map(end).collect()
        })
    }

    /// Takes those of a file's blocks that can hold no repeat.
    fn thin_source(
        &self,
        source: usize,
        mut thinning: Numbered,
        log: &mut DamageLog,
    ) -> Result<Numbered, Error> {
        let Self { catalog, filter, times, .. } = self;
        let mut readings = Vec::new();
        for part in parts_of(source, times, catalog, filter, log)? {
            if !part.may_be_repeated && !thinning.is_overfull() {
                readings.clear();
                part.read(times, catalog, filter, log, |reading| readings.push(reading))?;
                thinning.add(&readings);
            }
        }
        Ok(thinning)
    }
}
