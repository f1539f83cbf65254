//! `--sweep`, and the blame for a phenomenon query that finds nothing.

use super::Files;
use crate::binary::Run;

const HOT: &str =
    "DETECT PHENOMENA IN temperature WHERE value > 50 WINDOW 10 s RADIUS 3 m MIN SENSORS 3";

/// Three neighbours that are all hot for 20 s. Only two of them are within half a degree.
fn compost() -> Files {
    let files = Files::new();
    let rows = [(0, "60,60.2,63"), (5, "60,60.2,63"), (10, "60,60.2,63"), (30, "20,20,20")];
    let rows = String::from_iter(
        rows.map(|(second, values)| format!("{},{values}\n", 1_700_000_000 + second)),
    );
    files.write("readings.csv", format!("time,a,b,c\n{rows}"));
    files
}

fn replay(files: &Files, query: &str, flags: &[&str]) -> crate::binary::Ran {
    files.replay(query).args(["--quantity", "temperature"]).args(flags).run()
}

#[test]
fn too_small_an_epsilon_is_blamed_and_too_many_sensors_are_too() {
    let files = compost();
    let said = replay(&files, HOT, &[]).stderr;
    assert!(
        said.contains("no results: `SIMILARITY distance(epsilon = 0.5)` is too strict"),
        "{said}"
    );
    let said = replay(&files, &HOT.replace("SENSORS 3", "SENSORS 4"), &[]).stderr;
    assert!(said.contains("no results: `MIN SENSORS 4` gave no phenomena"), "{said}");
    assert!(
        replay(&files, &format!("{HOT} SIMILARITY any"), &[]).stderr.contains("1 phenomenon found")
    );
}

#[test]
fn a_sweep_tells_what_each_value_finds() {
    let files = compost();
    let swept = |query: &str, sweep, format| {
        replay(&files, query, &["--sweep", sweep, "--format", format]).stdout
    };
    assert_eq!(
        swept(HOT, "epsilon=1,4", "table"),
        "epsilon  phenomena  median life     longest  median size  largest\n\
         1                0            -           -            -        -\n\
         4                1         20 s        20 s            3        3\n"
    );
    let any = format!("{HOT} SIMILARITY any");
    for (sweep, found) in [
        ("RADIUS=1m,2m", ["1m,0,,,,", "2m,1,20.0,20.0,3,3"]),
        ("window=5s,1min", ["5s,1,15.0,15.0,3,3", "1min,1,30.0,30.0,3,3"]),
        ("STRENGTH=2,3", ["2,1,10.0,10.0,3,3", "3,0,,,,"]),
        ("MIN SENSORS=3,4", ["3,1,20.0,20.0,3,3", "4,0,,,,"]),
    ] {
        assert_eq!(Vec::from_iter(swept(&any, sweep, "csv").lines().skip(1)), found, "{sweep}");
    }
    for (sweep, cause) in
        [("RADIUS=1,2", "needs a unit"), ("epsilom=1", "epsilom"), ("epsilon", "`=`")]
    {
        let ran = replay(&files, HOT, &["--sweep", sweep]);
        assert!(
            ran.code == Some(2) && ran.stdout.is_empty() && ran.stderr.contains(cause),
            "{}",
            ran.stderr
        );
    }
}
