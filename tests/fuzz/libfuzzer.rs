//! Has libFuzzer drive the target that `ISOTHERM_TARGET` names. `cargo xtask fuzz` runs this.
//!
//! With `ISOTHERM_CORPUS` in its place, it only writes each target's samples and words there.
#![no_main]

use std::cell::RefCell;
use std::path::Path;
use std::{env, fs, io};

use isotherm_fuzz::{TARGETS, Target};

thread_local! {
    static TARGET: RefCell<Target> = {
        let wanted = env::var("ISOTHERM_TARGET").expect("`cargo xtask fuzz` names a target");
        let (_, make) = TARGETS.iter().find(|(name, _)| *name == wanted).expect("no such target");
        RefCell::new(make())
    };
}

fn write_samples(corpus: &Path) -> io::Result<()> {
    for (name, make) in TARGETS {
        let (Target { samples, words, .. }, folder) = (make(), corpus.join(name));
        fs::create_dir_all(&folder)?;
        for (number, sample) in samples.iter().enumerate() {
            fs::write(folder.join(format!("sample-{number}")), sample)?;
        }
        let escaped = |word: &str| String::from_iter(word.bytes().map(|it| format!("\\x{it:02x}")));
        let lines = words.split_whitespace().map(|word| format!("\"{}\"\n", escaped(word)));
        fs::write(folder.with_extension("words"), String::from_iter(lines))?;
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(
    init: {
        if let Some(corpus) = env::var_os("ISOTHERM_CORPUS") {
            write_samples(corpus.as_ref()).expect("the corpus can be written");
            std::process::exit(0);
        }
    },
    |input: &[u8]| {
        TARGET.with_borrow_mut(|target| (target.check)(input));
    }
);
