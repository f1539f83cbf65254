//! Tokens that can only look, over TLS.

use std::process::Command;

use super::harness::Rig;
use super::{LOG, manifest};
use crate::binary::Run;

/// Makes `NAME.pem` and `NAME.key`, for `localhost`.
fn certify(rig: &Rig, name: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -days 2 \
         -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE -keyout {name}.key -out {name}.pem"
    );
    Command::new("openssl").args(arguments.split_whitespace()).current_dir(rig.node.path("")).ok();
}

#[test]
fn a_viewer_looks_over_tls_and_a_reload_takes_a_renewed_certificate() {
    let yaml =
        manifest(&[("log", LOG)], "viewers: [wall]\nhttps: {certificate: live.pem, key: live.key}");
    let mut rig = Rig::prepare(&yaml);
    let install = |rig: &Rig, from: &str| {
        std::fs::copy(
            rig.node.path(from),
            rig.node.path(from).with_file_name(from.replace(&from[..3], "live")),
        )
        .unwrap();
    };
    ["old", "new"].into_iter().for_each(|name| certify(&rig, name));
    ["old.pem", "old.key"].into_iter().for_each(|file| install(&rig, file));
    rig.node.start();
    rig.feed(&[("a", 21.5)]);
    let url = rig.node.access().https_url.unwrap().replace("127.0.0.1", "localhost");
    let viewer = |rig: &Rig, trusted: &str, args: &[&str]| {
        let mut command = rig.node.cli(args);
        command.envs([
            ("ISOTHERM_URL", &*url),
            ("ISOTHERM_TOKEN", "wall"),
            ("SSL_CERT_FILE", trusted),
        ]);
        command
    };
    for args in [&["sensor", "list"][..], &["history"], &["query", "results", "log"]] {
        assert!(viewer(&rig, "old.pem", args).ok().contains("21.5"), "{args:?}");
    }
    for args in [
        &["query", "remove", "log"][..],
        &["manifest", "show"],
        &["backup", "b"],
        &["apply", "node.yaml", "--diff"],
    ] {
        assert!(viewer(&rig, "old.pem", args).refused().contains("a viewer's"), "{args:?}");
    }
    let plain = viewer(&rig, "", &["status", "--url", &url.replace("https", "http")]).run();
    assert_eq!(plain.code, Some(1));

    install(&rig, "new.pem");
    assert!(rig.node.reload(&yaml).contains("not the certificate's key"));
    viewer(&rig, "old.pem", &["status"]).ok();
    install(&rig, "new.key");
    assert!(rig.node.reload(&yaml).contains("is in force"));
    viewer(&rig, "new.pem", &["status"]).ok();
    assert!(viewer(&rig, "old.pem", &["status"]).run().stderr.contains("SSL_CERT_FILE"));
}
