//! The sensors file.

use isotherm_core::{Directory, Position};

use super::{message, saved};
use crate::{Options, read_sensors};

pub(super) fn sensors(text: &str) -> Result<Directory, String> {
    let mut directory = Directory::default();
    read_sensors(saved(text).path(), &Options::default(), &mut directory).map_err(message)?;
    Ok(directory)
}

fn position(text: &str) -> Option<Position> {
    let directory = sensors(text).unwrap();
    directory.positions().of(directory.find_sensor("a").unwrap())
}

#[test]
fn degrees_are_read_however_they_are_spelled() {
    for cells in [
        "48.5;-3.25",
        "48,500;356,75",
        "48°30'00N;3°15'00W",
        "48° 30′ 0″ N;-3°15'00\"",
        "N 48 30.0;W3:15",
        "48.5°N;−3.25°",
    ] {
        let found =
            position(&format!("Stations\n\nNuméro;Nom;Latitude;Longitude\na;Here;{cells}\n"));
        assert_eq!(found, Some(Position::Globe { lat: 48.5, lon: -3.25, z: 0.0 }), "{cells}");
    }
}

#[test]
fn lengths_are_converted_to_metres() {
    let expected = Some(Position::Plane { x: 1500.0, y: 2.0, z: 0.5 });
    assert_eq!(position("id,X (km),y_m,z\na,1.5,2,50 cm\n"), expected);
    assert_eq!(position("id;x;y;z\n;m;m;m\na;1.500;2;0,5\n"), expected);
    assert_eq!(position("id,x,y\na,,NA\n"), None);
}

#[test]
fn every_other_column_is_a_tag() {
    let directory = sensors(
        "station,name,lat,lon,alt_m,zone\n007,Mast,1,2,30,\n007,Mast,1,2,30,\nTotal,,95,2,,\n",
    )
    .unwrap();
    assert_eq!(directory.sensors().len(), 1);
    let sensor = directory.sensor(directory.find_sensor("007").unwrap());
    assert_eq!(sensor.position, Some(Position::Globe { lat: 1.0, lon: 2.0, z: 0.0 }));
    assert_eq!(format!("{:?}", sensor.tags), r#"{"alt_m": "30", "name": "Mast"}"#);
}
