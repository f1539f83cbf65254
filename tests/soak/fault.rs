//! The harm that is done to a gateway, and what it must show straight afterwards.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use super::load;
use super::station::Station;

/// The most seconds that one stage of a fault lasts.
const SPELL: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    /// `kill -9`
    Crash,
    /// The same, with a swap under way.
    CrashInSwap,
    /// The same, with results spooled for a broker that is away.
    CrashOffline,
    /// The same, with a clock that is ahead, and right again at the next start.
    CrashAhead,
    /// The same, on a full disk.
    CrashFull,
    /// A clean stop and start.
    Restart,
    /// Its broker stops, and keeps its sessions.
    BrokerRestart,
    /// Its broker is killed, and forgets its sessions and all that it held.
    BrokerCrash,
    /// Its clock jumps ahead, and then steps back.
    ClockJump,
    /// No write succeeds for a while.
    FullDisk,
}

/// Feeds and swaps, with each of the gateway's faults once in every round, until it is `over`.
pub(super) fn inflict(station: &mut Station, over: &AtomicBool) {
    let mut round = Vec::new();
    loop {
        for _ in 0..station.rng.u8(2..8) {
            station.feed(3);
            station.commit();
            station.usage.sample(&mut station.node);
            if over.load(Ordering::Relaxed) {
                return;
            }
        }
        if round.is_empty() {
            round = station.gateway.faults.to_vec();
            station.rng.shuffle(&mut round);
        }
        round.pop().unwrap().strike(station);
    }
}

impl Fault {
    fn strike(self, station: &mut Station) {
        let mut before = station.epochs();
        // An approximate join may find other pairs when it starts again, and must then say so.
        if self == Self::Restart && station.is_approximate() {
            before.pop();
        }
        eprintln!("{} {}: {self:?}", load::now(), station.gateway.name);
        station.feed(2);
        self.happen(station);
        station.resend();
        station.suffered.push(self);

        let after = station.epochs();
        let is_right = |(before, after)| (before != after) == self.starts_an_epoch();
        assert!(before.iter().zip(&after).all(is_right), "{self:?}: {before:?} became {after:?}");
        assert_eq!(station.node.status().incidents, []);
    }

    fn starts_an_epoch(self) -> bool {
        !matches!(self, Self::Restart | Self::BrokerRestart | Self::BrokerCrash | Self::FullDisk)
    }

    fn happen(self, station: &mut Station) {
        match self {
            Self::Crash => {
                station.kill();
                come_back(station);
            }
            Self::CrashInSwap => {
                let (client, swap) = (station.node.client(), station.some_swap());
                let swapping = thread::spawn(move || client.call(&swap).ok());
                thread::sleep(Duration::from_millis(station.rng.u64(..40)));
                station.kill();
                swapping.join().unwrap();
                come_back(station);
            }
            Self::CrashOffline => {
                station.broker.stop();
                thread::sleep(station.a_while(SPELL));
                station.swap();
                station.kill();
                station.broker.start();
                come_back(station);
            }
            Self::CrashAhead => {
                station.set_clock(true);
                station.feed(SPELL);
                station.commit();
                station.kill();
                station.write_clock(0);
                come_back(station);
            }
            Self::CrashFull => {
                fill_the_disk(station);
                station.kill();
                come_back(station);
            }
            Self::Restart => {
                station.node.stop();
                come_back(station);
            }
            Self::BrokerRestart | Self::BrokerCrash => {
                if self == Self::BrokerCrash {
                    station.broker.kill()
                } else {
                    station.broker.stop()
                }
                thread::sleep(station.a_while(SPELL));
                station.swap();
                station.broker.start();
            }
            Self::ClockJump => {
                station.set_clock(true);
                station.feed(SPELL);
                station.set_clock(false);
            }
            Self::FullDisk => {
                fill_the_disk(station);
                station.set_disk(false);
            }
        }
    }
}

/// Its sensors go on sending while it is away.
fn come_back(station: &mut Station) {
    station.feed(SPELL);
    station.launch();
}

fn fill_the_disk(station: &mut Station) {
    station.set_disk(true);
    station.feed(SPELL);
    let swap = station.some_swap();
    let refusal = station.node.client().call(&swap).unwrap_err();
    assert!(refusal.message.contains("the disk is full"), "{refusal}");
}
