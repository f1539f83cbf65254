//! The reference field: a square of sensors 1 m apart, each read once a second, with hot spots of
//! 4 m radius drifting over a tenth of it.

use std::f64::consts::TAU;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;

/// In seconds since 1970.
pub(crate) const START: u32 = 1_767_225_600;
const RADIUS: f64 = 4.0;
/// In metres a second.
const SPEED: f64 = 0.1;
const SENSORS_FOR_A_SPOT: u32 = 500;

/// A folder with `readings.csv` and `sensors.csv`, which is made only once.
pub(crate) fn field(side: u32, seconds: u32) -> Result<PathBuf> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("field-{side}-{seconds}"));
    if !folder.join("sensors.csv").exists() {
        fs::create_dir_all(&folder)?;
        write_readings(&folder.join("readings.csv"), side, seconds)?;
        let rows = (0..side * side).map(|n| format!("s{n},{},{}\n", n % side, n / side));
        fs::write(folder.join("sensors.csv"), format!("sensor,x,y\n{}", String::from_iter(rows)))?;
    }
    Ok(folder)
}

fn write_readings(path: &Path, side: u32, seconds: u32) -> Result<()> {
    let (mut rng, mut out) = (Rng::with_seed(1), BufWriter::new(File::create(path)?));
    let spots = Vec::from_iter((0..side * side / SENSORS_FOR_A_SPOT).map(|_| {
        let [x, y] = [(); 2].map(|()| rng.f64() * f64::from(side));
        (x, y, rng.f64() * TAU, 35.0 + rng.f64() * 10.0)
    }));
    writeln!(out, "time,sensor,temperature")?;
    for second in 0..seconds {
        let mut levels = vec![20.0; (side * side) as usize];
        for &(x, y, heading, level) in &spots {
            let way = SPEED * f64::from(second);
            let (x, y) = (x + way * heading.cos(), y + way * heading.sin());
            let around =
                |centre: f64| (centre - RADIUS).ceil() as i64..=(centre + RADIUS).floor() as i64;
            let square = around(y).flat_map(|row| around(x).map(move |column| (column, row)));
            for place in square.filter(|it| f64::hypot(it.0 as f64 - x, it.1 as f64 - y) <= RADIUS)
            {
                let [column, row] =
                    [place.0, place.1].map(|it| it.rem_euclid(side.into()) as usize);
                levels[row * side as usize + column] = level;
            }
        }
        for (number, level) in levels.into_iter().enumerate() {
            let noise = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos() * 0.3;
            writeln!(out, "{},s{number},{:.2}", START + second, level + noise)?;
        }
    }
    Ok(out.flush()?)
}
