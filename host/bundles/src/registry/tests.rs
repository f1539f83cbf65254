//! The life cycle, from installation to an upgrade of the binary.

use std::collections::HashMap;

use super::*;
use crate::fixture::{EMPTY, call, hollow, join_query, yaml};
use crate::{BundleError, SecretKey};

fn registry(ids: &[&str]) -> Registry {
    let mut registry = Registry::of_standard(&[]);
    ids.iter().for_each(|id| registry.update(hollow(id, ""), &[]).unwrap());
    registry
}

fn states(registry: &Registry) -> String {
    let state = |it: Listing| format!("{}@{} {}", it.name, it.version, it.state);
    registry.list().into_iter().map(state).collect::<Vec<_>>().join(", ")
}

/// The version that a call gets, or why it gets none.
fn bound(registry: &Registry, text: &str) -> String {
    let binding = registry.bind(&call(text), Kind::Similarity);
    binding.map_or_else(|error| error.message, |binding| binding.version().to_string())
}

fn select(text: &str) -> Selector {
    text.parse().unwrap()
}

/// `old` as a binary that carries `standard` would open it, through JSON.
fn reopened(old: &Registry, standard: &[Bundle]) -> Registry {
    let record = serde_json::from_str(&serde_json::to_string(&old.record()).unwrap()).unwrap();
    let mut store: HashMap<_, _> = old.installed().map(|it| (it.digest(), it.pack())).collect();
    Registry::of_standard(standard).with_record(&record, |digest| store.remove(&digest)).unwrap()
}

#[test]
fn a_misspelt_strategy_or_parameter_is_underlined() {
    let registry = Registry::standard();
    let (query, text) = join_query("SIMILARITY distance(epsilno = 1) STRATEGY indxed");
    for (call, kind, underlined, help) in [
        (&query.strategy, Kind::Join, "indxed", "did you mean `indexed`?"),
        (&query.similarity, Kind::Similarity, "epsilno = 1", "did you mean `epsilon`?"),
    ] {
        let error = registry.bind(call, kind).unwrap_err();
        assert_eq!((&text[error.place], error.help.unwrap().as_str()), (underlined, help));
    }
    assert_eq!(bound(&registry, "indexed"), "`indexed` is no similarity: its kind is join");
}

#[test]
fn an_installed_version_waits_beside_the_current_one_until_it_is_started() {
    let mut registry = registry(&["near@1.2.0"]);
    for id in ["near@1.3.0", "near@1.3.1", "near@2.0.0"] {
        assert_eq!(registry.install(hollow(id, ""), &[]), Ok(State::Resolved));
    }
    let versions = ["near", "near@1", "near@1.3", "near@1.3.0"].map(|it| bound(&registry, it));
    assert_eq!(versions, ["1.2.0", "1.2.0", "1.3.1", "1.3.0"]);
    assert!(bound(&registry, "near@3").ends_with("only 1.2.0, 1.3.0, 1.3.1, 2.0.0"));
    registry.start(&select("near@2")).unwrap();
    assert_eq!(["near", "near@1"].map(|it| bound(&registry, it)), ["2.0.0", "1.3.1"]);
}

#[test]
fn rollback_retraces_updates_and_skips_what_has_failed() {
    let mut registry = registry(&["near@1.0.0", "near@3.0.0", "near@2.0.0", "near@4.0.0"]);
    assert_eq!(registry.rollback("near").unwrap().to_string(), "near@2.0.0");
    registry.mark_failed(hollow("near@3.0.0", "").digest(), "trapped");
    assert_eq!(registry.rollback("near").unwrap().to_string(), "near@1.0.0");
    assert_eq!(registry.rollback("near").unwrap_err(), RegistryError::NoEarlier("near".into()));
    assert_eq!(bound(&registry, "near"), "1.0.0");
    assert_eq!(bound(&registry, "near@3"), "`near@3.0.0` has failed: trapped");
    registry.start(&select("near@3")).unwrap();
    assert_eq!(bound(&registry, "near"), "3.0.0");
}

#[test]
fn a_rebuilt_version_is_an_update_but_not_an_installation() {
    let (mut registry, rebuilt) = (registry(&["near@1.0.0"]), hollow("near@1.0.0", "# mended"));
    let binding = |registry: &Registry| registry.bind(&call("near"), Kind::Similarity).unwrap();
    let before = binding(&registry);
    assert_eq!(registry.install(hollow("near@1.0.0", ""), &[]), Ok(State::Active));
    assert!(matches!(registry.install(rebuilt.clone(), &[]), Err(RegistryError::VersionTaken(_))));
    registry.update(rebuilt, &[]).unwrap();
    assert_ne!(binding(&registry), before);
    registry.rollback("near").unwrap();
    assert_eq!(binding(&registry), before);
}

#[test]
fn two_builds_of_a_version_are_named_by_their_digests() {
    let (mut registry, old) = (registry(&["near@1.0.0"]), hollow("near@1.0.0", ""));
    let new = hollow("near@1.0.0", "# mended");
    registry.update(new.clone(), &[]).unwrap();
    registry.rollback("near").unwrap();
    let [old_name, new_name] = [&old, &new].map(|it| format!("near@{:.12}", it.digest()));
    let doubt = format!(
        "`near@1.0.0` has several builds; name one by its digest: \
         `{old_name}` (active), `{new_name}` (resolved)"
    );
    assert_eq!(registry.uninstall(&select("near@1.0.0"), &[]).unwrap_err().to_string(), doubt);
    assert_eq!(registry.start(&select("near@1.0.0")), Ok(Some(doubt)));

    assert_eq!(registry.start(&select(&new_name)), Ok(None));
    assert_eq!(registry.state(new.digest()), Some(State::Active));
    assert_eq!(registry.label(&old), old_name);
    registry.uninstall(&select(&format!("near@{}", old.digest())), &[]).unwrap();
    assert_eq!(Vec::from_iter(registry.installed().map(Bundle::digest)), [new.digest()]);
    assert_eq!(registry.label(&new), "near@1.0.0");
    assert!(matches!("near@5f0c".parse::<Selector>(), Err(RegistryError::Pin(_))));
}

#[test]
fn a_bundle_resolves_when_what_it_requires_does() {
    let mut registry = registry(&[]);
    let mut after = |id, requires: &str| {
        registry.install(hollow(id, &format!("requires: {{{requires}}}")), &[]).unwrap();
        bound(&registry, "top").replace("`top@1.0.0` requires `mid` ^1.2, ", "")
    };
    assert_eq!(after("top@1.0.0", "mid: '1.2'"), "which is not installed");
    assert_eq!(after("mid@1.1.0", ""), "but only 1.1.0 is installed");
    assert_eq!(after("mid@1.2.0", "top: '1'"), "but `mid@1.2.0` does not resolve either");
    assert_eq!(after("mid@1.3.0", ""), "1.0.0");
}

#[test]
fn a_refused_change_changes_nothing() {
    let mut registry = registry(&["near@1.0.0"]);
    let before = registry.record();
    let join = Bundle::new(yaml("near@2.0.0", "join", "").as_bytes(), EMPTY).unwrap();
    let needy = hollow("near@2.0.0", "requires: {far: '1'}");
    let misspelt = registry.start(&select("naer")).map(drop);
    let refusals = [registry.update(join, &[]), registry.update(needy, &[]), misspelt];
    assert_eq!(
        refusals.map(|refusal| refusal.unwrap_err().to_string()),
        [
            "the installed `near` is of kind similarity and this one join; rename it",
            "`near@2.0.0` requires `far` ^1, which is not installed",
            "there is no bundle `naer`; did you mean `near`?",
        ]
    );
    assert_eq!(registry.record(), before);
}

#[test]
fn what_is_run_or_required_cannot_be_stopped_or_uninstalled() {
    let mut registry = registry(&["near@1.0.0", "near@2.0.0"]);
    registry.install(hollow("top@1.0.0", "requires: {near: '2'}"), &[]).unwrap();
    let users = [User { name: "query `frost`".into(), bundle: hollow("near@2.0.0", "").digest() }];
    for withdraw in [Registry::stop, Registry::uninstall] {
        assert_eq!(
            withdraw(&mut registry, &select("near"), &users).unwrap_err().to_string(),
            "`near` is in use by query `frost`, bundle `top@1.0.0`; swap or remove that first"
        );
    }
    registry.stop(&select("near@1"), &users).unwrap();
    assert_eq!(states(&registry), "near@1.0.0 stopped, near@2.0.0 active, top@1.0.0 active");
    assert_eq!(bound(&registry, "near@1"), "`near@1.0.0` is stopped");
    for name in ["top", "near"] {
        registry.uninstall(&select(name), &[]).unwrap();
    }
    assert_eq!(states(&registry), "");
}

#[test]
fn uninstalling_what_replaced_a_standard_bundle_brings_it_back() {
    let mut registry = Registry::of_standard(&[hollow("near@1.0.0", "")]);
    registry.update(hollow("near@2.0.0", ""), &[]).unwrap();
    registry.uninstall(&select("near"), &[]).unwrap();
    assert_eq!(states(&registry), "near@1.0.0 active");
    assert!(matches!(registry.uninstall(&select("near"), &[]), Err(RegistryError::Standard(_))));
}

#[test]
fn capabilities_are_denied_unless_all_are_granted() {
    let manifest = yaml("chip@1.0.0", "driver", "capabilities: [i2c, gpio]");
    let (mut registry, driver) = (registry(&[]), Bundle::new(manifest.as_bytes(), EMPTY).unwrap());
    let denied = registry.update(driver.clone(), &[Capability::I2c]);
    assert!(matches!(denied, Err(RegistryError::Denied { capability: Capability::Gpio, .. })));
    assert_eq!(registry.install(driver, &[Capability::Gpio, Capability::I2c]), Ok(State::Active));
}

#[test]
fn the_registry_holds_just_so_many_bundles() {
    let many: Vec<_> =
        (1..Registry::MAX_BUNDLES).map(|n| hollow(&format!("b{n}@1.0.0"), "")).collect();
    let mut registry = Registry::of_standard(&many);
    assert_eq!(registry.install(hollow("last@1.0.0", ""), &[]), Ok(State::Active));
    assert_eq!(registry.install(hollow("more@1.0.0", ""), &[]), Err(RegistryError::Full));
}

#[test]
fn a_record_and_a_listing_keep_everything_through_json() {
    let mut registry = registry(&["near@2.0.0", "near@1.0.0", "far@1.0.0"]);
    let signed = hollow("near@3.0.0", "").signed(&SecretKey::generate().unwrap());
    registry.install(signed.clone(), &[]).unwrap();
    registry.mark_failed(signed.digest(), "trapped");
    registry.stop(&select("far"), &[]).unwrap();
    let mut again = reopened(&registry, &[]);
    assert_eq!(again.list(), registry.list());
    assert_eq!(again.list()[3].signer, signed.signer());
    assert_eq!(again.rollback("near").unwrap().to_string(), "near@2.0.0");

    let listed = Registry::standard().list();
    let json = serde_json::to_string(&listed).unwrap();
    assert_eq!(serde_json::from_str::<Vec<Listing>>(&json).unwrap(), listed);
}

#[test]
fn a_newer_binary_opens_an_old_record() {
    let shipped = |names: &[&str], version| -> Vec<_> {
        names.iter().map(|name| hollow(&format!("{name}@{version}"), "")).collect()
    };
    let standard = shipped(&["failed", "gone", "replaced", "stopped"], "1.0.0");
    let mut old = Registry::of_standard(&standard);
    old.mark_failed(standard[0].digest(), "trapped");
    old.stop(&select("stopped"), &[]).unwrap();
    old.update(hollow("replaced@1.0.5", ""), &[]).unwrap();
    old.update(hollow("mine@0.1.0", ""), &[]).unwrap();

    let mut new =
        reopened(&old, &shipped(&["added", "failed", "mine", "replaced", "stopped"], "1.1.0"));
    assert_eq!(
        states(&new),
        "added@1.1.0 active, failed@1.1.0 active, mine@0.1.0 active, mine@1.1.0 resolved, \
         replaced@1.0.5 active, replaced@1.1.0 resolved, stopped@1.1.0 stopped"
    );
    assert_eq!(new.rollback("replaced").unwrap().to_string(), "replaced@1.1.0");
}

#[test]
fn a_store_that_lost_or_swapped_a_bundle_is_not_opened() {
    let record = registry(&["near@1.0.0"]).record();
    assert!(matches!(Registry::restore(&record, |_| None), Err(RecordError::Missing(..))));
    let swapped = Registry::restore(&record, |_| Some(hollow("near@1.0.1", "").pack()));
    assert!(matches!(swapped, Err(RecordError::Unusable(_, BundleError::Damaged))));
    let later = serde_json::from_str(r#"{"format": 2, "bundles": {}}"#).unwrap();
    assert!(matches!(Registry::restore(&later, |_| None), Err(RecordError::Format(2))));
}
