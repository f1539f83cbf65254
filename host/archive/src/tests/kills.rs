//! Kills, at any byte of a commit and between any two steps of sealing and merging.

use super::*;
use crate::{Error, Mark};

#[test]
fn a_commit_cut_at_any_byte_costs_no_earlier_one() {
    let mut rig = Rig::new(ROOMY);
    rig.feed(&["a"], 0..10);
    let before = rig.readings();
    rig.feed(&["a", "b"], 10..20);
    let after = rig.readings();
    let journal = rig.files("journal").remove(0);
    let bytes = fs::read(&journal).unwrap();
    let end = bytes.iter().rposition(|&byte| byte != 0).unwrap() + 1;
    let copy = copy_of(&[rig.folder.path()]);
    for length in 4096..=end {
        fs::write(copy.path().join(journal.file_name().unwrap()), &bytes[..length]).unwrap();
        let found = all(&Reader::open(copy.path()).unwrap());
        assert!(found == after || (found == before && length < end), "{length}");
    }

    fs::write(copy.path().join(journal.file_name().unwrap()), &bytes[..4096 + 40]).unwrap();
    let mut rig = Rig::in_folder(copy, ROOMY);
    assert_eq!(rig.archive().status().damage.len(), 1);
    rig.feed(&["a", "b"], 10..20);
    rig.archive().compact().unwrap();
    assert_eq!(rig.readings(), after);
}

#[test]
fn sealing_and_merging_can_be_killed_between_any_two_steps() {
    let mut rig = Rig::new(ROOMY);
    for round in 0..3 {
        rig.archive().compact().unwrap();
        rig.archive().add_line("q", line(round, "said"));
        rig.feed(&["a", "b"], round * 10..round * 10 + 10);
    }
    let before = copy_of(&[rig.folder.path()]);
    let expected = (rig.readings(), rig.recalled(), lines(&rig.archive().reader(), "q"));
    rig.restart();
    rig.archive().settle().unwrap();
    let sealed = copy_of(&[rig.folder.path()]);
    rig.archive().compact().unwrap();
    let merged = copy_of(&[rig.folder.path()]);

    let segments_only = copy_of(&[sealed.path()]);
    fs::remove_file(segments_only.path().join("00000003.arrivals")).unwrap();
    fs::write(segments_only.path().join("seal.draft"), "half").unwrap();
    for [one, other] in [[&before, &segments_only], [&before, &sealed], [&sealed, &merged]] {
        let folder = copy_of(&[one.path(), other.path()]);
        assert_eq!(lines(&Reader::open(folder.path()).unwrap(), "q"), expected.2);
        let rig = Rig::in_folder(folder, ROOMY);
        rig.archive().compact().unwrap();
        assert_eq!((rig.readings(), rig.recalled(), lines(&rig.archive().reader(), "q")), expected);
        assert_eq!(files(rig.folder.path()).len(), files(merged.path()).len());
    }
}

#[test]
fn a_joint_commit_is_taken_back_unless_the_other_store_has_its_half() {
    let mut rig = Rig::new(ROOMY);
    let mut marks = Vec::<Mark>::new();
    for (time, is_joint) in [(1, true), (2, false), (3, true)] {
        rig.arrive(time, ("a", "t", time, 0.0));
        let keep = |mark| {
            marks.push(mark);
            Ok::<_, Error>(())
        };
        let commit = rig.archive().commit();
        if is_joint { commit.write_with(keep) } else { commit.write() }.unwrap();
    }
    for (mark, count) in [(marks[0], 2), (marks[1], 3)] {
        let folder = copy_of(&[rig.folder.path()]);
        for _ in 0..2 {
            let archive = Archive::open(folder.path(), ROOMY, Some(mark)).unwrap();
            assert_eq!((all(&archive.reader()).len(), archive.status().damage), (count, vec![]));
        }
    }
}

#[test]
fn a_commit_that_fails_waits_and_goes_with_the_next() {
    let mut rig = Rig::new(ROOMY);
    let obstacle = rig.folder.path().join("00000001.journal");
    fs::create_dir(&obstacle).unwrap();
    rig.arrive(1, ("a", "t", 1, 0.0));
    assert!(rig.archive().commit().write().is_err());
    assert_eq!(rig.readings().len(), 1);
    fs::remove_dir(obstacle).unwrap();
    rig.feed(&["b"], 1..2);
    rig.restart();
    assert_eq!(rig.readings().len(), 2);
}

#[test]
fn a_later_format_is_refused_and_left_as_it_is() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("format-2"), "").unwrap();
    fs::write(folder.path().join("x.draft"), "").unwrap();
    let opened = Archive::open(folder.path(), ROOMY, None);
    assert!(matches!(opened, Err(Error::Format { format: 2, .. })));
    assert_eq!(files(folder.path()).len(), 2);
}
