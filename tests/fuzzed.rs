//! Each parser on its samples, on those cut short, and on all that fuzzing has found.

use isotherm_fuzz::{TARGETS, Target, files_in};

/// What one input may hold at once.
const MAX_MEMORY: u64 = 32 << 20;

#[test]
fn no_parser_is_upset_by_what_once_upset_it() {
    for (name, make) in TARGETS {
        let Target { samples, mut check, .. } = make();
        assert!(!samples.is_empty() && samples.iter().all(|sample| check(sample)), "{name}");
        let found = files_in(&format!("tests/fuzz/found/{name}"), None);
        let cuts = samples.iter().flat_map(|it| (1..4).map(|part| &it[..it.len() * part / 4]));
        for input in cuts.chain(found.iter().map(Vec::as_slice)) {
            let held = allocation_counter::measure(|| _ = check(input)).bytes_max;
            assert!(held < MAX_MEMORY, "{name} held {held} bytes for {}", input.escape_ascii());
        }
    }
}
