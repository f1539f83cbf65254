//! Replays of real measurements. Some may not be redistributed, and are looked for in `../shared`.

use std::process::Command;

use isotherm_core::Directory;
use isotherm_csv::{Options, read_sensors};

use super::Files;
use crate::binary::{Run, root, shared};

#[test]
fn the_shipped_example_tracks_heat_waves() {
    let ran = (Files::new().command().current_dir(root().join("examples/australia")))
        .args(["readings.csv", "--quantity", "temperature", "--sensors", "stations.csv"])
        .args(["--query-file", "heat-waves.sql"])
        .run();
    let top: Vec<_> = ran.stdout.lines().take(13).collect();
    insta::assert_snapshot!(format!("{}\n...\n{}", top.join("\n"), ran.stderr));
}

#[test]
fn every_case_equals_its_brute_force_answer() {
    let Some(checker) = shared("check-replay") else { return };
    let mut command = Command::new(checker);
    command
        .args([env!("CARGO_BIN_EXE_isotherm"), "*"])
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    let ran = command.run();
    assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
}

#[test]
fn stations_as_published_are_where_the_tidied_file_has_them() {
    let Some(folder) = shared("data/molene") else { return };
    let [published, tidied] = ["stations-as-published.csv", "stations.csv"].map(|name| {
        let mut directory = Directory::default();
        read_sensors(&folder.join(name), &Options::default(), &mut directory).unwrap();
        directory
    });
    assert_eq!((published.sensors().len(), tidied.sensors().len()), (49, 49));
    for sensor in tidied.sensors().map(|sensor| tidied.sensor(sensor)) {
        let position = published.positions().of(published.find_sensor(sensor.name).unwrap());
        let metres = position.unwrap().distance(sensor.position.unwrap()).unwrap();
        assert!(metres < 1.0, "{} is {metres} m off", sensor.name);
    }
}
