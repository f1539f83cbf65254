//! Flipped bits and cut files.

use super::*;
use crate::Mark;

const SENSORS: [&str; 4] = ["a", "b", "c", "d"];

/// What a scan of `folder` gives, and whether it told of damage.
fn scan(folder: &Path) -> (Readings, bool) {
    let mut scan = Reader::open(folder).unwrap().scan(&Selection::default()).unwrap();
    (drain(&mut scan), !scan.damage().is_empty())
}

/// Flips one bit of each byte in turn. A block holds `block` readings.
fn flip_each_byte(rig: &mut Rig, extension: &str, block: usize) {
    let sound = rig.readings();
    rig.archive = None;
    let path = rig.files(extension).remove(0);
    let bytes = fs::read(&path).unwrap();
    let is_padding = |at: usize| bytes[at.saturating_sub(16)..=at].iter().all(|&byte| byte == 0);
    for at in (0..bytes.len()).filter(|&at| !is_padding(at)) {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1 << (at % 8);
        fs::write(&path, flipped).unwrap();
        let (found, is_reported) = scan(rig.folder.path());
        assert!(is_reported && found.len() + block >= sound.len(), "byte {at}: {}", found.len());
        assert!(found.iter().all(|(identity, value)| sound.get(identity) == Some(value)));
    }
}

#[test]
fn a_flipped_bit_in_a_journal_costs_one_commit_at_most() {
    let mut rig = Rig::new(ROOMY);
    (0..3).for_each(|round| rig.feed(&SENSORS, round * 5..round * 5 + 5));
    flip_each_byte(&mut rig, "journal", 20);
}

#[test]
fn a_flipped_bit_in_a_segment_costs_one_block_at_most() {
    let mut rig = Rig::new(ROOMY);
    rig.feed(&SENSORS, 0..15);
    rig.archive().compact().unwrap();
    flip_each_byte(&mut rig, "readings", 15);
}

#[test]
fn a_cut_segment_keeps_the_blocks_before_the_cut() {
    let mut rig = Rig::new(ROOMY);
    rig.feed(&SENSORS, 0..15);
    rig.archive().compact().unwrap();
    let path = rig.files("readings").remove(0);
    let (bytes, mut counts) = (fs::read(&path).unwrap(), Vec::new());
    for length in 0..bytes.len() {
        fs::write(&path, &bytes[..length]).unwrap();
        let (found, is_reported) = scan(rig.folder.path());
        assert!(is_reported, "{length}");
        counts.push(found.len());
    }
    counts.dedup();
    assert_eq!(counts, [0, 15, 30, 45, 60]);
}

#[test]
fn a_journal_that_has_lost_whole_commits_is_reported() {
    let mut rig = Rig::new(ROOMY);
    (0..2).for_each(|round| rig.feed(&SENSORS, round..round + 1));
    rig.archive = None;
    let path = rig.files("journal").remove(0);
    fs::write(&path, &fs::read(&path).unwrap()[..4096]).unwrap();
    let mark = Mark { journal: 1, offset: 8192 };
    let archive = Archive::open(rig.folder.path(), ROOMY, Some(mark)).unwrap();
    assert_eq!((all(&archive.reader()).len(), archive.status().damage.len()), (4, 1));
}

#[test]
fn a_damaged_segment_is_not_merged_away_so_that_scans_go_on_telling_of_it() {
    let mut rig = Rig::new(ROOMY);
    rig.feed(&SENSORS, 0..15);
    rig.archive().compact().unwrap();
    let path = rig.files("readings").remove(0);
    let mut bytes = fs::read(&path).unwrap();
    bytes[40] ^= 1;
    fs::write(&path, bytes).unwrap();
    for round in 1..4 {
        rig.restart();
        rig.feed(&SENSORS, round * 15..round * 15 + 15);
        rig.archive().compact().unwrap();
    }
    let told = rig.archive().status().damage[0].to_string();
    assert!(
        told.contains("15 entries from 1970-01-01T00:00:00Z to 1970-01-01T00:00:14Z"),
        "{told}"
    );
    let (found, is_reported) = scan(rig.folder.path());
    assert_eq!((found.len(), is_reported, rig.files("readings").len()), (225, true, 2));
}
