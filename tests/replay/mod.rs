//! `isotherm replay`.

mod loggers;
mod output;
mod real_data;
mod recipes;
mod swaps;
mod sweep;

use std::process::Command;

use tempfile::TempDir;

use crate::binary::isotherm;

/// `a` and `b` are close and alike from the start, and `c` warms to them. `d` has no position.
const READINGS: &str = "time,sensor,temperature,wind
2025-01-01T00:00:00Z,b,31.5,
2025-01-01T00:00:00Z,a,31,2
2025-01-01T00:00:00Z,c,32.5,NaN
2025-01-01T00:00:00Z,a,99,
2025-01-01T00:00:05Z,c,31.75,
2025-01-01T00:00:05Z,d,ERR,1
2025-01-01T00:00:06Z,d,20,
2025-01-01T00:00:10Z,a,,3
";
const SENSORS: &str = "sensor,x,y,Zone\na,0,0,bed\nb,2,0,bed\nc,4,0,porch\n";
const PHENOMENA: &str = "DETECT PHENOMENA IN temperature WINDOW 10 s RADIUS 3 m";
const PAIRS: &str = "SELECT i, j, value, ts FROM temperature SN \
                     WHERE SN[i].value ~ SN[j].value AND i <> j WINDOW 10 s";

/// A folder that holds `readings.csv` and `sensors.csv`.
struct Files(TempDir);

impl Files {
    fn new() -> Self {
        let files = Self(TempDir::new().unwrap());
        files.write("readings.csv", READINGS);
        files.write("sensors.csv", SENSORS);
        files
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn command(&self) -> Command {
        let mut command = isotherm();
        command
            .current_dir(&self.0)
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            .arg("replay");
        command
    }

    fn replay(&self, query: &str) -> Command {
        let mut command = self.command();
        command.args(["readings.csv", "--sensors", "sensors.csv", "--query", query]);
        command
    }
}
