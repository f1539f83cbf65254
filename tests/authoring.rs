//! The bundle author's path, from an empty folder outside the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::binary::{Run, isotherm, root};

/// An author's own folder.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Every desk shares one target folder, so that the SDK's dependencies are built once.
    fn run(&self, mut command: Command, words: &str) -> Command {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("authoring");
        command.args(words.split(' ')).current_dir(&self.0).env("CARGO_TARGET_DIR", target);
        command
    }

    fn isotherm(&self, words: &str) -> Command {
        self.run(isotherm(), words)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    /// Puts a built bundle here, without its sources.
    fn copy_in(&self, folder: &str) {
        for name in ["bundle.yaml", "bundle.wasm"] {
            self.write(name, fs::read(root().join(folder).join(name)).unwrap());
        }
    }
}

/// The first block of this language in the tutorial.
fn tutorial(language: &str) -> String {
    let page = fs::read_to_string(root().join("docs/writing-a-bundle.md")).unwrap();
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0.to_owned()
}

#[test]
fn a_new_bundle_of_each_kind_passes_its_own_test_and_conforms() {
    for kind in ["similarity", "join", "operator", "decoder", "driver"] {
        let desk = Desk::new();
        desk.isotherm(&format!("bundle new --kind {kind}")).ok();
        assert!(desk.run(Command::new(env!("CARGO")), "test --lib").ok().contains("1 passed"));
        let report = desk.isotherm("bundle test").ok();
        assert!(report.lines().count() >= 2 && !report.contains("FAIL"), "{report}");
        let component = String::from_utf8_lossy(&desk.read("bundle.wasm")).into_owned();
        for place in [desk.0.path(), &root(), Path::new("registry/src")] {
            assert!(!component.contains(place.to_str().unwrap()), "it holds {place:?}");
        }
    }
}

#[test]
fn the_tutorial_leads_to_a_signed_similarity_that_replay_runs() {
    let desk = Desk::new();
    desk.isotherm("bundle new --kind similarity my-relative").ok();
    desk.write("my-relative/bundle.yaml", tutorial("yaml"));

    let source = tutorial("rust");
    let shipped =
        fs::read_to_string(root().join("plugins/similarity/relative/src/lib.rs")).unwrap();
    assert!(shipped.starts_with(&source), "the tutorial and the standard bundle have parted");
    desk.write(
        "my-relative/src/lib.rs",
        source.replace("value / self.ratio", "value * (2.0 - self.ratio)"),
    );
    let naive = desk.isotherm("bundle test my-relative").run();
    assert!(naive.code == Some(1) && naive.stdout.contains("FAIL  is symmetric"), "{naive:?}");

    desk.write("my-relative/src/lib.rs", "fn broken(");
    assert!(desk.isotherm("bundle build my-relative").refused().contains("does not compile"));

    desk.write("my-relative/src/lib.rs", source);
    desk.isotherm("bundle test my-relative").ok();
    let signer = desk.isotherm("key new").ok();
    assert_eq!(desk.isotherm("bundle pack my-relative").ok(), "my-relative-0.1.0.bundle\n");
    let signed = desk.isotherm("bundle sign my-relative-0.1.0.bundle --key operator.key").run();
    assert!(signed.stderr.contains(&format!("signed by {signer}")), "{signed:?}");

    desk.write("lux.csv", "time,a,b,c\n2025-01-01,1000,900,899\n");
    let replay = "replay lux.csv --quantity lux --bundle my-relative-0.1.0.bundle --format jsonl";
    let query = "DETECT PHENOMENA IN lux WINDOW 1 s SIMILARITY my-relative";
    for (p, members) in [(0.1, r#"["a","b","c"]"#), (0.09, r#"["b","c"]"#)] {
        let rows = desk.isotherm(replay).args(["--query", &format!("{query}(p = {p})")]).ok();
        assert!(rows.contains(members), "{rows}");
    }
}

#[test]
fn a_new_bundle_replaces_no_file_and_takes_no_odd_name() {
    let desk = Desk::new();
    assert!(desk.isotherm("bundle build").refused().contains("isotherm bundle new"));
    assert!(desk.isotherm("bundle new --kind filter").refused().contains("`similarity`"));
    assert!(desk.isotherm("bundle new --kind join --name ../up").refused().contains("not a name"));
    desk.write("bundle.yaml", "mine");
    assert!(desk.isotherm("bundle new --kind join").refused().contains("bundle.yaml exists"));
    assert_eq!(desk.read("bundle.yaml"), b"mine");
    assert_eq!(fs::read_dir(&desk.0).unwrap().count(), 1);
}

#[test]
fn a_new_script_of_each_kind_conforms_and_its_mistakes_are_refused_with_their_lines() {
    let desk = Desk::new();
    for kind in ["similarity", "operator", "decoder"] {
        desk.isotherm(&format!("bundle new {kind} --kind {kind} --language js")).ok();
        assert_eq!(fs::read_dir(desk.0.path().join(kind)).unwrap().count(), 2);
        desk.isotherm(&format!("bundle test {kind}")).ok();
    }
    assert!(
        desk.isotherm("bundle new --kind join --language js")
            .refused()
            .contains("cannot be a script")
    );
    desk.isotherm("bundle pack operator -o small.bundle").ok();
    assert!(desk.read("small.bundle").len() < 1000);

    desk.write("operator/main.js", "\u{feff}function process(r) {\r\n  return r +;\r\n}");
    for command in [
        "check operator",
        "check operator/main.js",
        "check operator/bundle.yaml",
        "bundle pack operator",
    ] {
        assert!(desk.isotherm(command).refused().contains("main.js:2"), "{command}");
    }
}

#[test]
fn replay_tries_operators_on_a_file_with_a_state_for_each_sensor() {
    let desk = Desk::new();
    desk.isotherm("bundle new total --kind operator --language js").ok();
    desk.write("total/main.js", "const process = (r) => ({quantity: 'total', value: (state.sum = (state.sum ?? 0) + r.value)})");
    desk.write("rain.csv", "time,a,b\n2025-01-01,1,10\n2025-01-02,2,20\n");
    let replay = "replay rain.csv --quantity rain --operator calibrate(scale=2) --operator total";
    let lines = desk.isotherm(replay).ok();
    assert_eq!(
        Vec::from_iter(lines.lines().skip(1).map(|it| &it[21..])),
        ["a,total,2", "b,total,20", "a,total,6", "b,total,60"]
    );
    let wet = desk
        .isotherm(replay)
        .args(["--format=jsonl", "--query", "SELECT * FROM total WHERE value > 20"])
        .ok();
    assert_eq!(wet.lines().count(), 1);
}

#[test]
fn the_example_in_c_builds_conforms_and_runs() {
    let desk = Desk::new();
    for name in ["bundle.yaml", "operator.c", "Makefile"] {
        desk.write(name, fs::read(root().join("examples/c-operator").join(name)).unwrap());
    }
    desk.run(Command::new("make"), "module.wasm").ok();
    desk.isotherm("bundle test").ok();
    desk.write("damp.csv", "time,a\n2025-01-01,99\n2025-01-02,101.5\n");
    let lines =
        desk.isotherm("replay damp.csv --quantity humidity --operator .(ceiling=99.5)").ok();
    assert_eq!(
        Vec::from_iter(lines.lines().skip(1).map(|it| &it[21..])),
        ["a,humidity,99", "a,humidity,99.5"]
    );
}

#[test]
fn a_tampered_bundle_is_refused() {
    let desk = Desk::new();
    desk.copy_in("host/bundles/standard/distance");
    desk.isotherm("key new me").ok();
    assert!(desk.isotherm("key new me.key").refused().contains("never replaces"));
    assert!(desk.isotherm("bundle pack --key me.pub").refused().contains("cannot sign"));
    desk.isotherm("bundle pack --key me.key --output near.bundle").ok();
    desk.isotherm("bundle test near.bundle").ok();

    let packed = desk.read("near.bundle");
    for (at, words) in
        [(packed.len() / 2, "altered after it was packed"), (packed.len() - 1, "signature")]
    {
        let mut changed = packed.clone();
        changed[at] ^= 1;
        desk.write("near.bundle", changed);
        assert!(desk.isotherm("bundle test near.bundle").refused().contains(words));
    }
}

#[test]
fn the_kit_takes_parameters_and_shows_a_panic_with_the_log() {
    let desk = Desk::new();
    desk.copy_in("tests/fixtures/faulty-operator");
    assert!(desk.isotherm("bundle test --set fualt=trap").refused().contains("mean `fault`"));
    let trapped = desk.isotherm("bundle test --set fault=trap --set after=3").run();
    assert_eq!(trapped.code, Some(1));
    assert!(trapped.stdout.contains("told to trap\n      log info: about to"), "{trapped:?}");
}
