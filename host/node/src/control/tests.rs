//! Edits and blame, on setups alone.

use std::path::Path;

use isotherm_bundles::{Registry, Sandbox, State};
use isotherm_core::Time;

use super::setup::Decisions;
use super::*;

const QUERY: &str = "DETECT PHENOMENA IN temperature WINDOW 1 min";

fn setup(more: &str) -> Setup {
    let text = format!("node: shed\nqueries: {{q: {QUERY} {more}}}");
    let manifest = Manifest::parse(&text, Path::new(".")).unwrap();
    Setup::new(manifest, Registry::standard(), Decisions::default()).unwrap()
}

fn role() -> Role {
    Role::Query("q".into())
}

fn swap_to(setup: &mut Setup, epsilon: usize) {
    edits::swap(setup, "q", &format!("SIMILARITY distance(epsilon = {epsilon})"), false).unwrap();
}

fn similarity(setup: &Setup) -> String {
    setup.query("q").unwrap().query.join().unwrap().similarity.to_string()
}

/// Another build of the same version of `indexed`.
fn rebuilt() -> Bundle {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../bundles/standard/indexed");
    let [yaml, code] = [Bundle::MANIFEST, Bundle::COMPONENT].map(|it| folder.join(it));
    let yaml = std::fs::read_to_string(yaml).unwrap() + "# mended";
    Bundle::new(yaml.as_bytes(), &std::fs::read(code).unwrap()).unwrap()
}

fn after_fault(setup: &mut Setup, bundle: &Bundle) -> Option<Setup> {
    setup.bind();
    let incident = Incident::new(Time::MIN, &role(), Some(bundle.build()), "trapped".into());
    let file = ManifestFile { folder: ".".into(), text: setup.manifest.text().to_owned() };
    let undone = blame::undo(setup, &file, &role(), &incident).map(|(setup, _)| setup);
    undone.filter(|_| blame::is_current(setup, &role(), &incident))
}

#[test]
fn cancel_undoes_one_swap_and_a_fault_all_that_are_unproven() {
    let mut setup = setup("");
    (1..=3).for_each(|epsilon| swap_to(&mut setup, epsilon));
    let stored = serde_json::to_string(&setup.decisions).unwrap();
    setup.decisions = serde_json::from_str(&stored).unwrap();
    let join = setup.current("indexed").unwrap();
    for (epsilon, is_on_probation) in [(2.0, true), (1.0, true), (0.5, false)] {
        assert_eq!(similarity(&after_fault(&mut setup, &join).unwrap()), "distance(epsilon = 0.5)");
        let done = edits::cancel(&mut setup, "q").unwrap().done_at(Time::MIN);
        assert_eq!(similarity(&setup), format!("distance(epsilon = {epsilon})"));
        assert_eq!(done.probation.is_some(), is_on_probation);
    }
    assert!(edits::cancel(&mut setup, "q").is_err());
}

#[test]
fn sixteen_swaps_in_a_row_can_be_cancelled_one_by_one() {
    let mut setup = setup("");
    (1..=20).for_each(|epsilon| swap_to(&mut setup, epsilon));
    (0..16).for_each(|_| drop(edits::cancel(&mut setup, "q").unwrap()));
    assert_eq!(similarity(&setup), "distance(epsilon = 4)");
    edits::cancel(&mut setup, "q").unwrap();
    assert_eq!(similarity(&setup), "distance(epsilon = 0.5)");
}

#[test]
fn a_fault_of_one_build_is_not_held_against_another_of_its_version() {
    let (mut setup, new) = (setup(""), rebuilt());
    let old = setup.current("indexed").unwrap();
    edits::update(&mut setup, &new, &[]).unwrap();
    assert!(after_fault(&mut setup, &old).is_none());
    let registry = after_fault(&mut setup, &new).unwrap().registry;
    let states = [old, new].map(|it| registry.state(it.digest()));
    assert_eq!(states, [Some(State::Active), Some(State::Failed)]);
}

#[test]
fn a_join_that_refuses_its_similarity_is_named_and_underlined() {
    let setup = setup("STRATEGY hash");
    let sandbox = Sandbox::new(Sandbox::user_cache().as_deref());
    let failure = start::start(&sandbox, &setup, &role()).err().unwrap();
    assert_eq!(failure.culprit, setup.current("hash").map(|it| it.build()));
    let excerpt = failure.problem.excerpt.unwrap();
    assert_eq!(&excerpt.text[excerpt.place], "hash");
}
