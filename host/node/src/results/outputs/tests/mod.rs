//! Outputs behind a real engine and store, in virtual time.

mod devices;
mod home_assistant;
mod posts;
mod telling;
mod web;

use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use isotherm_core::engine::{Config, Engine, Input, Now, Sample};
use isotherm_core::{Directory, Span, Time};
use isotherm_hardware::simulation::Simulation;
use tempfile::TempDir;

use super::Outputs;
use super::webhook::Outcome;
use crate::api::Silence;
use crate::manifest::Manifest;
use crate::mqtt::Message;
use crate::store::{Commits, ResultQueue, Store};
use crate::web::{Answer, Post};

/// 03:00 in Paris, on 12 April 2026.
const NIGHT: Time = Time::from_secs(1_775_955_600);
/// The letter of each names its block.
const SENSORS: [(&str, &str); 3] = [("n1", "north"), ("n2", "north"), ("s1", "south")];

const OLDER: &str = "SELECT * FROM t WHERE value < 0 WINDOW 1 s";
const BLOCKS: &str = "SELECT min(t) AS low FROM sensors GROUP BY tag.block ALARM WHEN low < 0 UNTIL low > 2 WINDOW 1 s";

/// Takes every post, and answers as it has been told to.
struct Server {
    posts: Vec<Post>,
    outcome: Outcome,
}

fn answer(status: u16) -> Outcome {
    Ok(Answer { status: status.try_into().unwrap(), text: String::new(), pause: None })
}

struct Gateway {
    engine: Engine,
    outputs: Outputs,
    commits: Commits,
    spool: ResultQueue,
    /// The bench's clock when it started.
    started: Span,
}

struct Bench {
    gateway: Option<Gateway>,
    manifest: Manifest,
    board: Simulation,
    server: Arc<Mutex<Server>>,
    messages: Vec<Message>,
    zero: Instant,
    clock: Span,
    folder: TempDir,
}

fn manifest(name: &str, sql: &str, outputs: &str) -> Manifest {
    let sensors = SENSORS.map(|(id, block)| {
        format!("{{id: {id}, tags: {{block: {block}}}, silent_after: 2s, mqtt: {{topic: {id}, quantity: t}}}}")
    });
    let query = format!("{name}: {{sql: \"{sql}\", outputs: [{outputs}]}}");
    let text = format!(
        "node: shed\ntimezone: Europe/Paris\nsensors: [{}]\nqueries: {{{query}}}",
        sensors.join(", ")
    );
    Manifest::parse(&text, ".".as_ref()).unwrap()
}

impl Bench {
    /// A gateway whose query `frost` has these outputs.
    fn new(sql: &str, outputs: &str) -> Self {
        Self::on(Simulation::new(), sql, outputs)
    }

    fn on(board: Simulation, sql: &str, outputs: &str) -> Self {
        let mut bench = Self {
            gateway: None,
            manifest: manifest("frost", sql, outputs),
            board,
            server: Arc::new(Mutex::new(Server { posts: Vec::new(), outcome: answer(200) })),
            messages: Vec::new(),
            zero: Instant::now(),
            clock: Span::ZERO,
            folder: TempDir::new().unwrap(),
        };
        bench.start();
        bench
    }

    /// One whose webhook has these keys beside its URL, after some mild seconds.
    fn with_webhook(sql: &str, keys: &str) -> Self {
        let mut bench = Self::new(sql, &format!("webhook: {{url: 'http://phone/frost', {keys}}}"));
        bench.run(5, "5 5 5");
        bench
    }

    fn gateway(&mut self) -> &mut Gateway {
        self.gateway.as_mut().unwrap()
    }

    fn instant(&self) -> Instant {
        self.zero + Duration::from(self.clock)
    }

    fn start(&mut self) {
        let (store, server) = (Store::open(self.folder.path()).unwrap(), self.server.clone());
        let transport = Arc::new(move |post| {
            let (mut server, (tell, outcome)) = (server.lock().unwrap(), mpsc::channel());
            server.posts.push(post);
            tell.send(server.outcome.clone()).unwrap();
            outcome
        });
        let outputs = Outputs::open(&store, self.board.buses(), transport).unwrap();
        let (commits, stored, spool) = Commits::open(store, &self.manifest).unwrap();
        let mut config = Config::from(&self.manifest);
        config.ticks.has_archive = false;
        let now = Now { time: NIGHT + self.clock, uptime: Span::ZERO };
        let engine =
            Engine::open(&config, Directory::default(), stored, now, Arc::new(|| Span::ZERO));
        self.gateway = Some(Gateway { engine, outputs, commits, spool, started: self.clock });
        self.load(self.manifest.clone());
        let Gateway { engine, commits, .. } = self.gateway();
        commits.recall(engine).unwrap();
        (0..SENSORS.len())
            .for_each(|at| engine.take(at, Input::Expected(Some(SENSORS[at].0), "t")));
        engine.begin();
    }

    fn load(&mut self, manifest: Manifest) {
        let now = self.instant();
        let Gateway { engine, outputs, .. } = self.gateway();
        engine.set_queries(
            manifest.queries.iter().map(|it| (it.name.clone(), it.query.clone())).collect(),
        );
        let messages = outputs.configure(&manifest, engine, now);
        self.messages.extend(messages);
        self.manifest = manifest;
    }

    /// Stops the gateway for so many seconds.
    fn restart(&mut self, seconds: i64) {
        let Gateway { mut engine, mut outputs, mut commits, mut spool, .. } =
            self.gateway.take().unwrap();
        self.messages.extend(outputs.stop());
        commits.add(outputs.save());
        commits.commit(&mut engine, &mut spool, true).wait().unwrap();
        drop(commits);
        self.clock = self.clock + Span::from_secs(seconds);
        self.start();
    }

    /// Has the sensors report these values twice a second; `-` for one that is silent.
    fn run(&mut self, seconds: usize, values: &str) {
        for turn in 0..seconds * 4 {
            let (clock, instant) = (self.clock, self.instant());
            let Gateway { engine, outputs, commits, started, .. } = self.gateway();
            assert!(engine.advance(Now { time: NIGHT + clock, uptime: clock - *started }));
            for (at, value) in values.split(' ').enumerate().filter(|_| turn % 2 == 0) {
                let sample =
                    |value| Sample { sensor: SENSORS[at].0, quantity: "t", time: None, value };
                value.parse().into_iter().for_each(|it| engine.take(at, Input::Sample(sample(it))));
            }
            let output = engine.poll(&mut |result| outputs.hear(&result));
            commits.add_arrivals(&output.arrivals, engine);
            let messages = outputs.follow(&output, engine, instant);
            self.messages.extend(messages);
            self.clock = clock + Span::from_millis(250);
        }
    }

    fn answer_with(&self, outcome: Outcome) {
        self.server.lock().unwrap().outcome = outcome;
    }

    /// Those since the last call.
    fn posts(&self) -> Vec<Post> {
        std::mem::take(&mut self.server.lock().unwrap().posts)
    }

    fn bodies(&self) -> Vec<String> {
        self.posts().into_iter().map(|post| post.body).collect()
    }

    /// Those since the last call, each as its topic and its payload.
    fn published(&mut self) -> Vec<String> {
        let words = |it: Message| format!("{} {}", it.topic, String::from_utf8_lossy(&it.payload));
        self.messages.drain(..).map(words).collect()
    }

    fn acknowledge(&mut self) {
        let Gateway { engine, outputs, .. } = self.gateway();
        for row in outputs.board_mut("frost").unwrap().rows.values_mut() {
            row.acknowledged = true;
            engine.acknowledge("frost", &row.key);
        }
    }

    fn silence(&mut self, condition: Option<&str>, seconds: i64) {
        let (since, condition) = (NIGHT + self.clock, condition.map(str::to_owned));
        let until = since + Span::from_secs(seconds);
        let silence = Silence { name: None, condition, since, until, note: None };
        self.gateway().outputs.silences_mut().add(silence).unwrap();
    }
}

const NOTHING: [&str; 0] = [];
