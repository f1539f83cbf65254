//! The store on a real disk.

use super::thread::StoreThread;
use super::*;
use crate::mqtt::Message;

fn open(folder: &Path) -> (ResultQueue, StoreThread) {
    let store = Store::open(folder).unwrap();
    (ResultQueue::open(&store).unwrap(), StoreThread::start(store).unwrap())
}

fn commit(spool: &mut ResultQueue, writer: &mut StoreThread, max_bytes: u64) {
    let mut changes = Changes::default();
    let sealed = spool.seal(&mut changes);
    spool.trim(max_bytes, &mut changes);
    writer.submit(changes).wait().unwrap();
    spool.saved(sealed);
}

/// Sends up to `count` messages, and gives each one's number and payload.
fn send(spool: &mut ResultQueue, writer: &StoreThread, count: usize) -> Vec<(u64, usize)> {
    let next = || {
        // The first look may only ask for a chunk, which comes before any later read.
        spool.peek(&writer.reader).unwrap();
        writer.reader.read(|_| Ok(())).wait().unwrap();
        let (number, message) = spool.peek(&writer.reader).unwrap()?;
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
            let ((mut spool, mut writer), mut in_flight) = (open(folder.path()), Vec::new());
            for _ in 0..60 {
                match rng.u8(..8) {
                    0..3 => (0..rng.usize(..9)).for_each(|_| {
                        spool.push(Message::new("t", format!("{pushed:60000}")));
                        pushed += 1;
                    }),
                    3 | 4 => in_flight.extend(send(&mut spool, &writer, rng.usize(..20))),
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
    let (mut spool, mut writer) = open(folder.path());
    for (n, dropped) in [(0, 0), (1, 0), (2, 1)] {
        spool.push(Message::new("t", format!("{n:1000}")));
        commit(&mut spool, &mut writer, 2100);
        assert_eq!(spool.dropped, dropped);
    }
    assert_eq!(send(&mut spool, &writer, 9), [(1, 1), (2, 2)]);
}

#[test]
fn a_store_from_a_later_release_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    Store::open(folder.path()).unwrap().db.pragma_update(None, "user_version", FORMAT + 1).unwrap();
    assert!(matches!(Store::open(folder.path()), Err(StoreError::Format { .. })));
}
