//! Lets through only orders that a trusted key has signed, for this gateway, lately, and once.
//!
//! An order carries a random challenge from its target. Challenges live in memory and lapse by the
//! monotonic clock, so neither a restart nor a wrong date brings an old order back to life. All who
//! ask get the same challenge, so asking costs the gateway no memory.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use isotherm_bundles::PublicKey;

use super::left::{Change, Offer, SignedChange};
use super::wire::{Envelope, Nonce, Order, SIGNING_DOMAIN, unreadable};
use crate::api::{Problem, ProblemKind};

/// A challenge is handed out for this long, and honoured for as long again.
const TERM: Duration = Duration::from_secs(60);
/// The most orders under one challenge. A new one is handed out at half of this.
const MAX_TICKETS: usize = 1 << 16;

struct Challenge {
    nonce: Nonce,
    made: Instant,
    used: HashSet<Nonce>,
}

#[derive(Debug)]
pub(super) enum Refusal {
    /// The order is authentic, but its challenge is not one of those in force.
    Stale,
    Other(Problem),
}

/// What an envelope may ask.
pub(super) enum Admitted {
    /// Only for a challenge.
    Hello,
    Order(Order),
    /// It may be for another gateway, and may have come before.
    Left(Change, SignedChange, Offer),
}

pub(super) struct Guard {
    node: String,
    current: Option<Challenge>,
    previous: Option<Challenge>,
}

fn denied(message: String) -> Problem {
    Problem::new(ProblemKind::Denied, message)
}

impl Guard {
    pub(super) fn new(node: String) -> Self {
        Self { node, current: None, previous: None }
    }

    /// The challenge for an order that is about to be signed.
    pub(super) fn challenge(&mut self, now: Instant) -> Result<Nonce, Problem> {
        let serves = |it: &&Challenge| now < it.made + TERM && it.used.len() < MAX_TICKETS / 2;
        if let Some(current) = self.current.as_ref().filter(serves) {
            return Ok(current.nonce);
        }
        let nonce = Nonce::new()?;
        self.previous = self.current.replace(Challenge { nonce, made: now, used: HashSet::new() });
        Ok(nonce)
    }

    pub(super) fn admit(
        &mut self,
        envelope: &[u8],
        trust: &[PublicKey],
        now: Instant,
    ) -> Result<Admitted, Refusal> {
        let order = match self.open(envelope, trust).map_err(Refusal::Other)? {
            Admitted::Order(order) => order,
            other => return Ok(other),
        };
        let mut in_force = self.current.iter_mut().chain(&mut self.previous);
        let challenge = in_force
            .find(|it| it.nonce == order.challenge)
            .filter(|it| now < it.made + 2 * TERM && it.used.len() < MAX_TICKETS)
            .ok_or(Refusal::Stale)?;
        if !challenge.used.insert(order.ticket) {
            return Err(Refusal::Other(denied(
                "this command is a replay of an earlier one".into(),
            )));
        }
        Ok(Admitted::Order(order))
    }

    fn check_trust(&self, signer: Option<&PublicKey>, trust: &[PublicKey]) -> Result<(), Problem> {
        let node = &self.node;
        if trust.is_empty() {
            return Err(denied(format!("remote management is off on `{node}`"))
                .with_help("list a key from `isotherm key new` under `trust` in its manifest"));
        }
        signer.filter(|signer| !trust.contains(signer)).map_or(Ok(()), |signer| {
            Err(denied(format!("`{node}` does not trust the key {signer}"))
                .with_help("sign with a key whose .pub file is under `trust` in its manifest"))
        })
    }

    fn open(&self, envelope: &[u8], trust: &[PublicKey]) -> Result<Admitted, Problem> {
        let node = &self.node;
        self.check_trust(None, trust)?;
        let (signer, signature, order) = match Envelope::decode(envelope)? {
            Envelope::Hello => return Ok(Admitted::Hello),
            Envelope::Signed { signer, signature, order } => (signer, signature, order),
            Envelope::Left { change, offer } => {
                self.check_trust(Some(&change.signer), trust)?;
                return Ok(Admitted::Left(change.open()?, change, offer));
            }
        };
        self.check_trust(Some(&signer), trust)?;
        if !signer.verifies(SIGNING_DOMAIN, &order, &signature) {
            return Err(denied("the command was altered after it was signed".into()));
        }
        let order: Order = postcard::from_bytes(&order).map_err(|_| unreadable("command"))?;
        if order.node != *node {
            return Err(denied(format!("the command is for {:?}, not `{node}`", order.node)));
        }
        Ok(Admitted::Order(order))
    }
}

#[cfg(test)]
mod tests {
    use isotherm_bundles::SecretKey;

    use super::super::wire::Action;
    use super::*;

    struct Rig {
        guard: Guard,
        key: SecretKey,
        start: Instant,
    }

    impl Rig {
        fn new() -> Self {
            let (guard, key) = (Guard::new("shed".into()), SecretKey::generate().unwrap());
            Self { guard, key, start: Instant::now() }
        }

        fn order(&mut self, node: &str, second: u64) -> Vec<u8> {
            let challenge = self.guard.challenge(self.start + Duration::from_secs(second)).unwrap();
            let (ticket, action) = (Nonce::new().unwrap(), Action::Ask("{}".into()));
            Order { node: node.into(), challenge, ticket, action }.signed(&self.key).encode()
        }

        fn verdict(&mut self, envelope: &[u8], second: u64) -> String {
            let now = self.start + Duration::from_secs(second);
            match self.guard.admit(envelope, &[self.key.public()], now) {
                Ok(Admitted::Hello) => "greeted".into(),
                Ok(_) => "admitted".into(),
                Err(Refusal::Stale) => "stale".into(),
                Err(Refusal::Other(problem)) => problem.message,
            }
        }
    }

    #[test]
    fn an_order_is_admitted_once_however_the_challenges_turn_over() {
        let mut rig = Rig::new();
        let order = rig.order("shed", 0);
        assert_eq!(rig.verdict(&order, 0), "admitted");
        for second in (0..400).step_by(20) {
            let fresh = rig.order("shed", second);
            assert_eq!(rig.verdict(&fresh, second), "admitted");
            let expected = if second < 120 { "replay" } else { "stale" };
            assert!(rig.verdict(&order, second).contains(expected), "at {second} s");
        }
    }

    #[test]
    fn an_order_that_was_held_back_lapses_after_two_minutes_or_a_restart() {
        let mut rig = Rig::new();
        let [first, second, third] = [(); 3].map(|()| rig.order("shed", 0));
        assert_eq!(rig.verdict(&first, 119), "admitted");
        assert_eq!(rig.verdict(&second, 120), "stale");
        rig.guard = Guard::new("shed".into());
        rig.order("shed", 0);
        assert_eq!(rig.verdict(&third, 0), "stale");
    }

    #[test]
    fn an_order_for_another_gateway_is_refused() {
        let mut rig = Rig::new();
        let order = rig.order("barn", 0);
        assert_eq!(rig.verdict(&order, 0), "the command is for \"barn\", not `shed`");
    }

    #[test]
    fn no_byte_of_an_order_can_be_changed_or_cut() {
        let mut rig = Rig::new();
        let order = rig.order("shed", 0);
        for at in 0..order.len() {
            let mut changed = order.clone();
            changed[at] ^= 1;
            assert_ne!(rig.verdict(&changed, 0), "admitted", "changed at {at}");
            assert_ne!(rig.verdict(&order[..at], 0), "admitted", "cut at {at}");
        }
        assert_eq!(rig.verdict(&order, 0), "admitted");
    }

    #[test]
    fn another_version_is_named() {
        assert!(Rig::new().verdict(&[2, 0], 0).contains("version 2 of remote management"));
    }
}
