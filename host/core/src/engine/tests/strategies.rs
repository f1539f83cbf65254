//! A similarity for which all readings are alike, and a join whose work takes virtual time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::engine::Successor;
use crate::join::tests::Puppet;
use crate::query::JoinQuery;
use crate::service::*;
use crate::{Span, Time};

/// The time that joins have taken: a microsecond for each pair.
#[derive(Clone, Default)]
pub(super) struct Cost(Arc<AtomicI64>);

/// An arrival's id, sensor and expiry.
type Live = (u32, u32, i64);

#[derive(Default)]
struct Everyone {
    /// Each with the time at which it came.
    queued: VecDeque<(i64, Live)>,
    live: Vec<Live>,
    cost: Cost,
}

impl Cost {
    pub(super) fn total(&self) -> Span {
        Span::from_micros(self.0.load(Ordering::Relaxed))
    }

    pub(super) fn strategies(&self, query: &JoinQuery) -> Successor {
        let join = Box::new(Everyone { cost: self.clone(), ..Everyone::default() });
        let strategies = Strategies { similarity: Box::new(Puppet::all_alike()), join };
        Successor::Cold(query.clone().into(), strategies, Default::default())
    }
}

impl Service for Everyone {
    fn fault(&self, cause: Cause) -> Fault {
        panic!("the host finds fault with an exact join: {cause}")
    }
    fn snapshot(&mut self) -> Result<Vec<u8>, Fault> {
        Ok(Vec::new())
    }
    fn restore(&mut self, _: &[u8]) -> Result<(), Fault> {
        Ok(())
    }
}

impl Join for Everyone {
    fn place(&mut self, _: &Places) -> Result<(), Fault> {
        Ok(())
    }
    fn push(&mut self, it: &Arrivals, _: Pass) -> Result<(), Fault> {
        self.queued
            .extend((0..it.id.len()).map(|n| (it.now[n], (it.id[n], it.sensor[n], it.expiry[n]))));
        Ok(())
    }
    fn pull(&mut self, _: u32) -> Result<Pairs, Fault> {
        let (now, arrival) = self.queued.pop_front().unwrap();
        self.live.retain(|&(.., expiry)| expiry > now);
        let partners =
            Vec::from_iter(self.live.iter().filter(|it| it.1 != arrival.1).map(|it| it.0));
        self.live.push(arrival);
        self.cost.0.fetch_add(partners.len() as i64, Ordering::Relaxed);
        Ok(Pairs { counts: vec![partners.len() as u32], partners, probes: 1 })
    }
    fn wants_notes(&self) -> bool {
        false
    }
    fn notify(&mut self, _: Time, _: &[Note]) -> Result<(), Fault> {
        Ok(())
    }
}
