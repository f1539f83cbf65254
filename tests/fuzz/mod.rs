//! Each parser that we wrote, given valid input with seeded damage.
//!
//! Nothing here is guided by coverage. Input that is still accepted is damaged further, which takes
//! a run deeper than single changes would. `cargo xtask fuzz` runs the same tests for longer.

mod bundles;
mod files;
mod frames;
mod manifests;
mod mutate;
mod payloads;
mod queries;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use fastrand::Rng;
use rustix::time::{ClockId, clock_gettime};

use self::mutate::Grammar;

/// What one input may cost. The largest takes a small part of either in a debug build.
const MAX_MEMORY: u64 = 16 << 20;
const MAX_CPU: Duration = Duration::from_secs(2);
/// How many accepted inputs are kept, beside the samples, to be damaged further.
const POOL: usize = 256;
/// Longer ones are not kept, since they would slow every later case.
const POOLED_BYTES: usize = 1500;

struct Target {
    name: &'static str,
    grammar: Grammar,
    /// Each of these must be accepted.
    samples: Vec<Vec<u8>>,
    /// How many inputs an ordinary run of the tests tries.
    cases: usize,
}

impl Target {
    /// `check` says whether an input was accepted, and panics at what no input may bring about.
    fn fuzz(&self, mut check: impl FnMut(&[u8]) -> bool) {
        for sample in &self.samples {
            assert!(self.attempt(sample, &mut check), "refused: {}", sample.escape_ascii());
        }
        let setting = |name| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
        let mut rng = Rng::with_seed(setting("ISOTHERM_SEED").unwrap_or(1));
        let end = setting("ISOTHERM_SECONDS").map(|it| Instant::now() + Duration::from_secs(it));

        let (mut pool, mut tried, mut accepted) = (self.samples.clone(), 0, 0);
        while tried < self.cases || end.is_some_and(|end| Instant::now() < end) {
            let parents = if rng.bool() { &self.samples } else { &pool };
            let [parent, donor] = [(); 2].map(|()| rng.choice(parents).unwrap());
            let input = self.grammar.mutate(parent, donor, &mut rng);
            tried += 1;
            if self.attempt(&input, &mut check) {
                accepted += 1;
                pool.extend(Some(input).filter(|input| input.len() <= POOLED_BYTES));
                if pool.len() > POOL {
                    pool.swap_remove(rng.usize(..POOL));
                }
            }
        }
        eprintln!("{}: {tried} inputs, of which {accepted} were accepted", self.name);
        assert!(accepted < tried, "the damage never mattered");
    }

    fn attempt(&self, input: &[u8], check: &mut impl FnMut(&[u8]) -> bool) -> bool {
        let (began, mut outcome) = (cpu_time(), None);
        let allocated = allocation_counter::measure(|| {
            outcome = catch_unwind(AssertUnwindSafe(|| check(input))).ok();
        });
        let (memory, cpu) = (allocated.bytes_max, cpu_time() - began);
        match outcome {
            None => self.fail(input, "broke an invariant"),
            Some(_) if memory > MAX_MEMORY => self.fail(input, &format!("took {memory} bytes")),
            Some(_) if cpu > MAX_CPU => self.fail(input, &format!("took {cpu:?}")),
            Some(accepted) => accepted,
        }
    }

    fn fail(&self, input: &[u8], what: &str) -> ! {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{}", self.name));
        fs::write(&path, input).unwrap();
        let start = input[..input.len().min(1000)].escape_ascii();
        panic!("this input {what}; all {} bytes are in {path:?}\n{start}", input.len());
    }
}

/// This thread's own, so that a busy machine does not add to it.
fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

fn texts(samples: &[&str]) -> Vec<Vec<u8>> {
    samples.iter().map(|&sample| sample.into()).collect()
}

/// The contents of each entry of a folder of the checkout, or of `inner` within each, by name.
fn files_in(folder: &str, inner: Option<&str>) -> Vec<Vec<u8>> {
    let entries = fs::read_dir(crate::binary::root().join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter_mut().for_each(|path| path.extend(inner));
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

/// An error must say something, and its place must be one that can be underlined.
fn assert_shows(text: &str, place: &std::ops::Range<usize>, message: &str) {
    assert!(text.get(place.clone()).is_some(), "{place:?} is no part of the text: {message}");
    assert!(!message.is_empty());
}
