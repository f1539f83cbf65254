//! `--swap` and `--bundle`.

use super::{Files, PAIRS, PHENOMENA};
use crate::binary::{Run, root};

const WIDER: &str = "2025-01-01T00:00:02Z SIMILARITY distance(epsilon = 1)";

/// Each tuple's second, sign and sensors.
fn tuples(csv: &str) -> Vec<String> {
    let mut tuples: Vec<_> = csv.lines().skip(1).map(|line| line[17..26].to_owned()).collect();
    tuples.sort();
    tuples
}

#[test]
fn swaps_apply_in_order_of_time_and_give_only_the_difference() {
    let files = Files::new();
    let narrower = "2025-01-01 00:00:05 SIMILARITY distance(epsilon = 0.25)";
    let after_the_end = "2025-01-02 STRATEGY indexed";
    let swaps = [after_the_end, narrower, WIDER].map(|swap| ["--swap", swap]);
    let ran = files.replay(PAIRS).args(["--format", "csv"]).args(swaps.concat()).run();
    assert_eq!(
        tuples(&ran.stdout),
        ["00Z,+,b,a", "02Z,+,c,b", "05Z,+,c,b", "05Z,-,b,a", "05Z,-,c,b", "10Z,-,c,b"],
        "{ran:?}"
    );
    assert!(ran.stderr.contains("swap at 2025-01-02T00:00:00Z comes after the last"), "{ran:?}");
}

#[test]
fn a_wrong_swap_is_underlined() {
    let files = Files::new();
    let refusals = [
        (PHENOMENA, "STRATEGY indexed"),
        (PHENOMENA, "2025-01-01"),
        (PHENOMENA, "2025-01-01 SIMILARITY distance(epsilom = 1)"),
        (PHENOMENA, "2025-01-01 WINDOW 5 s"),
        ("SELECT * FROM wind", "2025-01-01 STRATEGY indexed"),
    ];
    let refusals =
        refusals.map(|(query, swap)| files.replay(query).args(["--swap", swap]).refused());
    insta::assert_snapshot!(refusals.join("\n"));
}

#[test]
fn a_bundle_from_a_folder_or_a_packed_file_can_be_swapped_in() {
    let files = Files::new();
    let source = root().join("plugins/similarity/distance");
    let yaml = std::fs::read_to_string(source.join("bundle.yaml")).unwrap();
    let folder = files.0.path().join("mine");
    std::fs::create_dir(&folder).unwrap();
    files.write("mine/bundle.yaml", yaml.replace("name: distance", "name: mine"));
    std::fs::copy(
        root().join("host/bundles/standard/distance/bundle.wasm"),
        folder.join("bundle.wasm"),
    )
    .unwrap();
    files.write("mine.bundle", isotherm_bundles::Bundle::open(&folder).unwrap().pack());

    let expected = files.replay(PHENOMENA).args(["--swap", WIDER]).ok();
    assert_ne!(expected, files.replay(PHENOMENA).ok());
    let swap = WIDER.replace("distance", "mine");
    for bundle in ["mine", "mine.bundle"] {
        assert_eq!(
            files.replay(PHENOMENA).args(["--swap", &swap, "--bundle", bundle]).ok(),
            expected
        );
    }
    assert!(
        files.replay(PHENOMENA).args(["--swap", &swap]).refused().contains("no similarity `mine`")
    );
    assert!(
        files.replay(PHENOMENA).args(["--bundle", "sensors.csv"]).refused().contains("sensors.csv")
    );
}
