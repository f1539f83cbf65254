//! The store on a real disk.

use isotherm_core::{Arrival, Directory, Reading, Time};

use super::*;
use crate::mqtt::Message;

fn commit(spool: &mut Spool, writer: &mut Writer, max_bytes: u64) {
    let mut changes = Changes::default();
    let sealed = spool.seal(&mut changes);
    spool.trim(max_bytes, &mut changes);
    writer.submit(changes).wait().unwrap();
    spool.saved(sealed);
}

/// Sends up to `count` messages, and gives each one's number and payload.
fn send(spool: &mut Spool, store: &Store, count: usize) -> Vec<(u64, usize)> {
    let next = || {
        let (number, message) = spool.peek(store).unwrap()?;
        let payload = str::from_utf8(&message.payload).unwrap().trim().parse().unwrap();
        spool.advance();
        Some((number, payload))
    };
    std::iter::from_fn(next).take(count).collect()
}

#[test]
fn the_spool_delivers_everything_in_order_through_outages_and_restarts() {
    for seed in 0..10 {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
        let (mut pushed, mut delivered) = (0, 0);
        for _restart in 0..4 {
            let (store, mut writer) = Store::open(folder.path()).unwrap();
            let (mut spool, mut in_flight) = (Spool::open(&store).unwrap(), Vec::new());
            for _ in 0..60 {
                match rng.u8(..8) {
                    0..3 => (0..rng.usize(..9)).for_each(|_| {
                        spool.push(Message::new("t", format!("{pushed:60000}")));
                        pushed += 1;
                    }),
                    3 | 4 => in_flight.extend(send(&mut spool, &store, rng.usize(..20))),
                    5 => {
                        in_flight.drain(..rng.usize(..=in_flight.len())).for_each(|(number, n)| {
                            assert_eq!(n, delivered, "seed {seed}");
                            spool.confirm(number);
                            delivered += 1;
                        })
                    }
                    6 => commit(&mut spool, &mut writer, u64::MAX),
                    _ => (spool.rewind(), in_flight.clear()).0,
                }
                assert_eq!(spool.depth().messages as usize, pushed - delivered, "seed {seed}");
            }
            commit(&mut spool, &mut writer, u64::MAX);
        }
        assert!(delivered > 20, "seed {seed} tested nothing");
    }
}

#[test]
fn a_full_spool_drops_its_oldest_and_counts_them() {
    let folder = tempfile::tempdir().unwrap();
    let (store, mut writer) = Store::open(folder.path()).unwrap();
    let mut spool = Spool::open(&store).unwrap();
    for (n, dropped) in [(0, 0), (1, 0), (2, 1)] {
        spool.push(Message::new("t", format!("{n:1000}")));
        commit(&mut spool, &mut writer, 2100);
        assert_eq!(spool.dropped, dropped);
    }
    assert_eq!(send(&mut spool, &store, 9), [(1, 1), (2, 2)]);
}

#[test]
fn the_history_reads_back_and_rewinds_with_the_clock() {
    let folder = tempfile::tempdir().unwrap();
    let (store, mut writer) = Store::open(folder.path()).unwrap();
    let mut directory = Directory::default();
    let (sensor, quantity) =
        (directory.add_sensor("a").unwrap(), directory.add_quantity("t").unwrap());
    let arrival = |(at, time)| Arrival {
        at: Time::from_secs(at),
        reading: Reading { sensor, quantity, time: Time::from_secs(time), value: 0.1 },
    };
    let (mut history, mut changes) = (History::open(&store).unwrap(), Changes::default());
    let written = [(10, 10), (30, 30), (40, 15)].map(arrival);
    history.append(&written);
    history.seal(&directory, |_| Some("entry"), &mut changes);
    writer.submit(changes).wait().unwrap();
    let read = || History::page(&store, 0, &mut Directory::default()).unwrap();
    assert_eq!((read().arrivals, &*read().entries[&sensor]), (written.to_vec(), "entry"));

    let mut changes = Changes::default();
    assert_eq!(history.rewind(Time::from_secs(20), &store, &mut changes), Ok(1));
    writer.submit(changes).wait().unwrap();
    assert_eq!(read().arrivals, [(10, 10), (20, 15)].map(arrival));

    let mut full = Directory::default();
    (0..Directory::MAX_QUANTITIES).for_each(|n| drop(full.add_quantity(&n.to_string())));
    assert_eq!(History::page(&store, 0, &mut full).unwrap().unnamed, 2);

    store.db.execute("UPDATE chunks SET crc = crc + 1 & 0xffff", []).unwrap();
    let damaged = History::page(&store, 0, &mut directory);
    assert!(matches!(damaged, Err(StoreError::Damaged { .. })));
}

#[test]
fn a_store_from_a_later_release_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    Store::open(folder.path())
        .unwrap()
        .0
        .db
        .pragma_update(None, "user_version", FORMAT + 1)
        .unwrap();
    assert!(matches!(Store::open(folder.path()), Err(StoreError::Format { .. })));
}
