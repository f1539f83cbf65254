//! The standard joins and similarities in wasmtime: their agreement, swaps and learned state.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use isotherm_bundles::{Kind, Registry, Sandbox};
use isotherm_core::join::Keying;
use isotherm_core::query::{JoinQuery, Query, parse};
use isotherm_core::row::{Row, Sign};
use isotherm_core::service::Strategies;
use isotherm_core::{Directory, Execution, SensorId, Span, Time};
use isotherm_lab::field::{Field, World};

const PAIRS: &str = "SELECT i, j, value, ts FROM temperature SN \
    WHERE SN[i].value ~ SN[j].value AND i <> j AND value > 30 WINDOW 3 s";

const EQUAL: &str = "SIMILARITY distance(epsilon = 0)";

type Pairs = BTreeSet<[(SensorId, Time); 2]>;

fn query(sql: &str, clauses: &str) -> JoinQuery {
    let Query::Join(query) = parse(sql).unwrap() else { panic!("not a join: {sql}") };
    query.swapped(clauses).unwrap()
}

fn start(query: &JoinQuery) -> Strategies {
    static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new(None));
    let bind = |call, kind| Registry::standard().bind(call, kind).unwrap();
    let (similarity, join) = (&query.similarity, &query.strategy);
    SANDBOX.strategies(&bind(similarity, Kind::Similarity), &bind(join, Kind::Join), query).unwrap()
}

/// A query over a simulated field, always the same one.
struct Running {
    sql: &'static str,
    directory: Directory,
    field: Field,
    execution: Execution,
    now: Time,
    rows: Vec<Row>,
}

impl Running {
    fn new(sql: &'static str, clauses: &str) -> Self {
        let (query, mut directory) = (query(sql, clauses), Directory::default());
        let field = Field::new(&World::EASY, 600, 5, &mut directory).unwrap();
        let execution = Execution::join(&query, start(&query), Field::START);
        Self { sql, directory, field, execution, now: Field::START, rows: Vec::new() }
    }

    fn run(&mut self, seconds: i64) -> &mut Self {
        self.now = self.now + Span::from_secs(seconds);
        let sink = &mut |row| self.rows.push(row);
        self.execution.feed(&self.field.read(self.now), &self.directory, sink).unwrap();
        self.execution.settle(self.now - Span::TICK, &self.directory, sink).unwrap();
        self
    }

    /// Swaps as an update of both bundles does, with new instances and every reading keyed anew.
    fn swap(&mut self, clauses: &str) -> &mut Self {
        let Execution::Join(joiner) = &mut self.execution else { unreachable!() };
        let next = query(self.sql, clauses);
        let candidate = joiner.draft(&next, start(&next), Keying::Anew, &self.directory);
        let sink = &mut |row| self.rows.push(row);
        joiner.cut_over(self.now, candidate, &self.directory, sink).unwrap();
        joiner.finish_swap(&self.directory, sink);
        self
    }

    /// The live pairs. Each negative tuple must cancel a positive one.
    fn pairs(&self) -> Pairs {
        let mut live = Pairs::new();
        for row in &self.rows {
            let Row::Pair(pair) = row else { panic!("not a pair: {row:?}") };
            let key = [pair.i, pair.j].map(|reading| (reading.sensor, reading.time));
            assert!(if pair.sign == Sign::Plus { live.insert(key) } else { live.remove(&key) });
        }
        live
    }
}

#[test]
fn the_exact_joins_agree_on_single_keys() {
    for similarity in [EQUAL, "SIMILARITY cluster"] {
        let [indexed, hash, probe] = ["indexed", "hash", "probe(explore = 1)"].map(|join| {
            let mut running = Running::new(PAIRS, &format!("{similarity} STRATEGY {join}"));
            (running.run(8).pairs(), running.rows.len())
        });
        assert!(indexed.0.len() > 10, "{similarity}: {indexed:?}");
        assert_eq!((&hash, &probe), (&indexed, &indexed), "{similarity}");
    }
}

#[test]
fn every_pairing_swaps_into_every_other_and_back() {
    let pairings = [
        "STRATEGY indexed".to_owned(),
        "STRATEGY probe".to_owned(),
        format!("{EQUAL} STRATEGY hash"),
        "SIMILARITY cluster STRATEGY indexed".to_owned(),
        "SIMILARITY cluster STRATEGY probe".to_owned(),
        "SIMILARITY cluster STRATEGY hash".to_owned(),
    ];
    let (mut swapped, mut steady) =
        (Running::new(PAIRS, &pairings[0]), Running::new(PAIRS, &pairings[0]));
    for from in &pairings {
        for to in &pairings {
            swapped.swap(from).swap(to);
        }
        assert!(!swapped.swap(from).run(1).pairs().is_empty(), "{from}");
        let back = swapped.swap(&pairings[0]).run(1).pairs();
        assert_eq!(back, steady.run(2).pairs(), "{from}");
    }
}

#[test]
fn a_swap_to_probe_leaves_the_phenomena_as_they_are() {
    let mut running = Running::new(World::EASY.query, "STRATEGY indexed");
    let (rows, phenomena) = (running.run(12).rows.len(), running.execution.live());
    running.swap("STRATEGY probe(explore = 0)");
    let Running { execution, directory, now, .. } = &mut running;
    execution.settle(*now, directory, &mut |row| panic!("the swap gave {row:?}")).unwrap();
    assert!(rows > 0 && phenomena >= 5, "{rows} rows, {phenomena} phenomena");
    // With no exploration, only what the notes have taught it can keep them alive.
    assert!(running.run(11).execution.live() * 2 > phenomena);
}

#[test]
fn what_probe_has_learned_survives_an_update() {
    // The successor cannot explore and a pair query sends no notes, so it has only its heritage.
    let pairs_after = |predecessor| {
        let mut running = Running::new(PAIRS, predecessor);
        running.run(10).swap("STRATEGY probe(explore = 0)").run(4).pairs().len()
    };
    let all = Running::new(PAIRS, "STRATEGY indexed").run(14).pairs().len();
    assert!(pairs_after("STRATEGY probe") * 10 > all * 7);
    assert_eq!(pairs_after("STRATEGY indexed"), 0);
}

#[test]
fn the_clusters_survive_an_update() {
    let changed_by_swap = |between: Option<&str>| {
        let mut running = Running::new(PAIRS, "SIMILARITY cluster STRATEGY hash");
        let before = running.run(10).pairs();
        if let Some(clauses) = between {
            running.swap(clauses);
        }
        let after = running.swap("SIMILARITY cluster STRATEGY hash").pairs();
        before.symmetric_difference(&after).count()
    };
    let (inherited, afresh) = (changed_by_swap(None), changed_by_swap(Some("STRATEGY indexed")));
    assert!(inherited * 2 < afresh, "{inherited} pairs changed, and {afresh} from scratch");
}
