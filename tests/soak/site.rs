//! The site: its gateways, what each is asked, and what is done to each.
//!
//! ```text
//! west -- hub -- east -- orchard
//!                    `-- pond
//! ```

use std::time::Duration;

use isotherm_core::Span;
use serde_json::{Map, json};

use super::central::{Subscription, Term};
use super::fault::Fault::{self, *};
use super::load::QUANTITIES;

/// Longer than a clock's jump and several outages in a row, since a reading that is older when it
/// arrives is not promised its partners. Short enough for memory to level off early in a run.
pub(super) const HISTORY: Duration = Duration::from_secs(90);

/// The query of each gateway whose strategies are swapped.
pub(super) const SWAPPED: &str = "swapped";
const PAIRS: &str = "SELECT i, j, value, ts FROM temperature SN \
    WHERE SN[i].value ~ SN[j].value AND i <> j AND value > 90 WINDOW 4 s";
const PHENOMENA: &str = "DETECT PHENOMENA IN temperature WHERE value > 90 WINDOW 4 s";

pub(super) struct Gateway {
    pub(super) name: &'static str,
    pub(super) uplink: Option<&'static str>,
    pub(super) subscriptions: &'static [Subscription],
    join: &'static str,
    pub(super) faults: &'static [Fault],
}

const ANYWHERE: &[&str] = &["hub", "east", "west", "orchard", "pond"];

const fn term(quantity: &'static str, above: f64, at: &'static [&'static str]) -> Term {
    Term { quantity, above, at }
}

const fn ask(name: &'static str, seconds: i64, terms: &'static [Term]) -> Subscription {
    Subscription { name, window: Span::from_secs(seconds), terms }
}

const AT_A_LEAF: &[Fault] = &[
    Crash,
    CrashInSwap,
    Restart,
    BrokerRestart,
    ClockJump,
    FullDisk,
    CrashOffline,
    CrashAhead,
    CrashFull,
];

/// Parents come before their children.
pub(super) static GATEWAYS: [Gateway; 5] = [
    Gateway {
        name: "hub",
        uplink: None,
        subscriptions: &[
            ask("everything", 1, &[term("temperature", -1.0, ANYWHERE)]),
            // This one is joined on the way, at `east`.
            ask("storm", 2, &[term("wind", 97.0, &["orchard"]), term("humidity", 50.0, &["pond"])]),
        ],
        join: PAIRS,
        // It is never restarted, so that a leak has the whole run to show.
        faults: &[BrokerRestart, ClockJump, FullDisk],
    },
    Gateway {
        name: "east",
        uplink: Some("hub"),
        // A broker that crashes loses results that it has acknowledged, so none here is judged.
        subscriptions: &[],
        join: PHENOMENA,
        faults: &[
            Crash,
            CrashInSwap,
            Restart,
            BrokerCrash,
            ClockJump,
            FullDisk,
            CrashOffline,
            CrashFull,
        ],
    },
    Gateway {
        name: "west",
        uplink: Some("hub"),
        subscriptions: &[
            ask("hot", 1, &[term("temperature", 70.0, ANYWHERE)]),
            // Its own readings wait long for a rare partner, and only its history holds them.
            ask("gust", 12, &[term("wind", 99.5, &["orchard"]), term("humidity", 30.0, &["west"])]),
        ],
        join: PHENOMENA,
        faults: AT_A_LEAF,
    },
    Gateway {
        name: "orchard",
        uplink: Some("east"),
        subscriptions: &[
            ask("damp", 1, &[term("humidity", 80.0, &["hub", "west"])]),
            ask(
                "own",
                12,
                &[term("wind", 99.5, &["orchard"]), term("humidity", 30.0, &["orchard"])],
            ),
        ],
        join: PAIRS,
        faults: AT_A_LEAF,
    },
    Gateway {
        name: "pond",
        uplink: Some("east"),
        subscriptions: &[ask(
            "three",
            1,
            &[
                term("temperature", 90.0, &["west"]),
                term("wind", 90.0, &["hub", "east"]),
                term("humidity", 60.0, &["pond"]),
            ],
        )],
        join: PAIRS,
        faults: AT_A_LEAF,
    },
];

impl Gateway {
    /// Its manifest, but for its name and its brokers.
    pub(super) fn manifest(&self) -> String {
        let fields: Map<_, _> =
            QUANTITIES.iter().map(|&name| (name.into(), format!("/{name}").into())).collect();
        let mqtt = json!({"topic": "readings", "id": "{/id}", "time": "/ts", "fields": fields});
        let sensors = json!([{"id": "field", "tags": {"gateway": self.name}, "mqtt": mqtt}]);
        let mut queries = json!({SWAPPED: self.join});
        for subscription in self.subscriptions {
            queries[subscription.name] = subscription.sql().into();
        }
        let age = HISTORY.as_secs();
        format!(
            "commit: 1s\nprobation: 3s\nhistory: {{age: {age}s}}\n\
             sensors: {sensors}\nqueries: {queries}\n"
        )
    }

    /// The names of all its queries.
    pub(super) fn queries(&self) -> impl Iterator<Item = &'static str> {
        self.subscriptions.iter().map(|subscription| subscription.name).chain([SWAPPED])
    }
}
