//! Known bytes through each driver, and each driver against its chip's model.

use isotherm_core::Position;

use super::*;

fn bytes(hex: &str) -> Vec<u8> {
    hex.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect()
}

fn answers(register: u8, hex: &str) -> Trouble {
    Trouble::Answers(vec![(register, bytes(hex))])
}

/// The file for a scratchpad. Its `t=` is wrong, as the kernel's can be.
fn w1_slave(hex: &str) -> Trouble {
    let hex = hex.to_lowercase();
    Trouble::File(format!("{hex} : crc={} YES\n{hex} t=99000\n", &hex[24..]))
}

fn first_sample(name: &str, trouble: Trouble) -> Result<Vec<f64>, Cause> {
    let (mut rig, chip) = Rig::with(name, 20.0);
    chip.inject(trouble);
    match rig.values(1) {
        values if values.is_empty() => Err(rig.health(0).fault.unwrap().cause),
        values => Ok(values),
    }
}

/// Checks the value in `column` of the sample, for each of `hex = value; ...` in `register`.
#[track_caller]
fn decodes(name: &str, register: u8, column: usize, vectors: &str) {
    for (hex, value) in vectors.split("; ").map(|vector| vector.split_once(" = ").unwrap()) {
        let decoded = first_sample(name, answers(register, hex)).map(|values| values[column]);
        assert_eq!(decoded, Ok(value.parse().unwrap()), "{name} with {hex}");
    }
}

#[test]
fn tmp102_decodes_both_of_its_modes() {
    decodes("tmp102", 0, 0, "7F F0 = 127.9375; 19 00 = 25; 00 40 = 0.25");
    decodes("tmp102", 0, 0, "FF C0 = -0.25; E7 00 = -25; C9 00 = -55");
    decodes("tmp102", 0, 0, "4B 01 = 150; 0C 81 = 25; FF E1 = -0.25; F3 81 = -25");
    assert_eq!(first_sample("tmp102", answers(0, "FF FF")), Err(Cause::Implausible));
}

#[test]
fn lm75_ignores_its_low_bits_unless_told_that_they_count() {
    decodes("lm75", 0, 0, "7D 5A = 125; 00 DA = 0.5; FF DA = -0.5; E7 5A = -25; C9 5A = -55");
    let mut rig = Rig::new();
    rig.attach(&i2c(0x48), "lm75", 0.0).inject(answers(0, "E7 5A"));
    rig.add(&i2c(0x48), &driver_with("lm75", &[("eleven_bits", Literal::Flag(true))]));
    assert_eq!(rig.values(1), [-24.75]);
}

#[test]
fn mcp9808_keeps_the_sign_and_drops_the_alarms() {
    decodes("mcp9808", 5, 0, "01 94 = 25.25; 05 A0 = 90; C1 94 = 25.25");
    decodes("mcp9808", 5, 0, "1F FC = -0.25; 1E 70 = -25; 3D 80 = -40");
    assert_eq!(first_sample("mcp9808", answers(5, "FF FF")), Err(Cause::Implausible));
}

#[test]
fn sht3x_decodes_and_checks_both_words() {
    decodes("sht3x", 0x24, 0, "BE EF 92 = 85.523; 00 00 81 = -45; 33 33 88 = -10");
    decodes("sht3x", 0x24, 0, "66 66 93 = 25; FF FF AC = 130");
    decodes("sht3x", 0x24, 1, "66 66 93 33 33 88 = 20; 66 66 93 FF FF AC = 100");
    assert_eq!(first_sample("sht3x", answers(0x24, "66 66 93 33 33 89")), Err(Cause::Checksum));
}

#[test]
fn bme280_gives_the_datasheets_worked_example() {
    let sample = |data| {
        let calibration = (0x88, bytes("70 6B 43 67 18 FC"));
        first_sample("bmp280", Trouble::Answers(vec![calibration, (0xf7, bytes(data))]))
    };
    assert_eq!(sample("65 5A C0 7E ED 00"), Ok(vec![25.08, 1006.53]));
    assert_eq!(sample("80 00 00 61 A8 00").map(|it| (it[0], it.len())), Ok((-12.64, 2)));
    assert_eq!(sample("65 5A C0 80 00 00").map(|it| it[0]), Ok(26.46));
    assert_eq!(sample("80 00 00 80 00 00"), Err(Cause::NotMeasured));
    let half_scale = first_sample("bme280", answers(0xf7, "65 5A C0 7E ED 00 80 00"));
    assert_eq!(half_scale.map(|it| it.len()), Ok(3), "that humidity is as good as any");
    assert_eq!(sample("FF FF FF FF FF FF"), Err(Cause::Implausible));
    assert_eq!(sample("00 00 00 00 00 00"), Err(Cause::Implausible));
    assert_eq!(first_sample("bme280", answers(0x88, "00 00")), Err(Cause::Implausible));
}

#[test]
fn bme280_agrees_with_the_integer_formulas_over_its_range() {
    for celsius in [-40.0, -5.5, 21.3, 60.0, 85.0] {
        let values = Rig::with("bme280", celsius).0.values(1);
        let errors = [values[0] - celsius, values[1] - 1013.25, values[2] - 50.0];
        assert!(errors.iter().all(|error| error.abs() < 0.04), "{values:?} at {celsius}");
    }
}

#[test]
fn a_bmp280_withdraws_its_humidity_before_its_first_sample() {
    let (mut rig, _) = Rig::with("bmp280", 20.0);
    assert_eq!(rig.values(1).len(), 2);
    assert_eq!(rig.declared()[0].quantities, ["temperature".into(), "pressure".into()]);
}

#[test]
fn amg8833_decodes_its_two_kinds_of_negative_number() {
    decodes("amg8833", 0x80, 1, "F4 01 = 125; 64 00 = 25; FF 0F = -0.25; 9C 0F = -25");
    decodes("amg8833", 0x80, 1, "24 0F = -55; 64 F0 = 25");
    decodes("amg8833", 0x0e, 0, "FF 07 = 127.9375; 90 01 = 25; 04 08 = -0.25; BB 0B = -59.6875");
    assert_eq!(first_sample("amg8833", answers(0x04, "04")), Err(Cause::Implausible));
}

#[test]
fn amg8833_shows_a_hot_spot_at_its_place() {
    let mut rig = Rig::new();
    let spot = |pixel| if pixel == 8 * 2 + 7 { 60.0 } else { 20.0 };
    rig.simulation.attach(&i2c(0x69), "amg8833", spot).unwrap();
    rig.add(&i2c(0x69), &driver_with("amg8833", &[("pitch", Literal::Number(2.0))]));
    rig.order(0, |orders| orders.position = Some(Position::Plane { x: 100.0, y: 50.0, z: 1.0 }));

    let samples = rig.samples(1);
    assert_eq!(samples.iter().filter(|sample| &*sample.quantity == "temperature").count(), 64);
    let hot: Vec<_> = samples.iter().filter(|it| it.value == 60.0).map(|it| &*it.sensor).collect();
    assert_eq!(hot, ["0.r2c7"]);
    let declared = rig.declared().iter().find(|sensor| &*sensor.id == "0.r2c7").unwrap();
    assert_eq!(declared.position, Some(Position::Plane { x: 107.0, y: 47.0, z: 1.0 }));
}

#[test]
fn mlx90614_checks_its_pec_and_its_error_flag() {
    decodes("mlx90614", 6, 1, "E1 39 E9 = 23.19");
    decodes("mlx90614", 7, 0, "26 3A 70 = 24.57; D2 3A 30 = 28.01");
    decodes("mlx90614", 7, 0, "00 33 9F = -12.03; AD 27 02 = -70.01");
    assert_eq!(first_sample("mlx90614", answers(7, "00 80 8F")), Err(Cause::Implausible));
    assert_eq!(first_sample("mlx90614", answers(7, "FF FF FF")), Err(Cause::Checksum));
}

#[test]
fn ds18b20_decodes_its_scratchpad() {
    for (hex, expected) in [
        ("91 01 4B 46 7F FF 0F 10 25", Ok(25.0625)),
        ("F8 FF 4B 46 7F FF 08 10 F8", Ok(-0.5)),
        ("5E FF 4B 46 7F FF 02 10 B6", Ok(-10.125)),
        ("6F FE 4B 46 7F FF 01 10 61", Ok(-25.0625)),
        ("90 FC 4B 46 7F FF 10 10 EE", Ok(-55.0)),
        ("50 05 4B 46 7F FF 0C 10 1C", Err(Cause::NotMeasured)),
        ("00 00 00 00 00 00 00 00 00", Err(Cause::Implausible)),
        ("91 01 4B 46 7F FF 0F 10 26", Err(Cause::Checksum)),
    ] {
        let decoded = first_sample("ds18b20", w1_slave(hex)).map(|values| values[0]);
        assert_eq!(decoded, expected, "{hex}");
    }
}

#[test]
fn ds18b20_masks_undefined_bits_and_refuses_a_failed_conversion() {
    let sample = |hex: &str| {
        let crc = crc::Crc::<u8>::new(&crc::CRC_8_MAXIM_DOW).checksum(&bytes(hex));
        first_sample("ds18b20", w1_slave(&format!("{hex} {crc:02X}")))
    };
    assert_eq!(sample("97 01 4B 46 1F FF 09 10"), Ok(vec![25.0]), "nine bits");
    assert_eq!(sample("FF 07 4B 46 7F FF 0C 10"), Err(Cause::Implausible));
    assert_eq!(sample("32 00 4B 46 FF FF 0C 10"), Err(Cause::WrongChip), "a DS18S20");
    let said_no = "91 01 4b 46 7f ff 0f 10 25 : crc=25 NO\n".into();
    assert_eq!(first_sample("ds18b20", Trouble::File(said_no)), Err(Cause::Checksum));
}

#[test]
fn a_ds18b20_that_is_unplugged_but_still_listed_is_absent() {
    for file in ["", "ff ff ff ff ff ff ff ff ff : crc=c9 NO\n"] {
        assert_eq!(first_sample("ds18b20", Trouble::File(file.into())), Err(Cause::Absent));
    }
}

#[test]
fn every_driver_reads_its_model_below_zero_and_at_a_true_85() {
    let names = "tmp102 lm75 mcp9808 sht3x bme280 mlx90614 amg8833 ds18b20 cpu-thermal";
    for (name, celsius) in names.split(' ').flat_map(|name| [(name, -12.5), (name, 85.0)]) {
        let (mut rig, chip) = Rig::with(name, celsius);
        let samples = rig.samples(1);
        let sample = samples.iter().find(|it| &*it.quantity != "chip_temperature").unwrap();
        let quantity = if name == "cpu-thermal" { "cpu_temperature" } else { "temperature" };
        assert_eq!((&*sample.quantity, chip.reads()), (quantity, 1), "{name}");
        assert!((sample.value - celsius).abs() < 0.015, "{name} read {}", sample.value);
    }
}

#[test]
fn a_contact_reads_1_while_closed_to_ground() {
    let mut rig = Rig::new();
    rig.add(&pin(27), &driver_with("gpio-input", &[("quantity", Literal::Text("door".into()))]));
    assert_eq!(rig.values(1), [0.0]);
    rig.simulation.set_pin(27, false);
    let closed = rig.samples(1);
    assert_eq!((&*closed[0].quantity, closed[0].value), ("door", 1.0));
}
