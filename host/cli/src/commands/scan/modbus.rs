//! `isotherm sensor scan --tcp` and `--serial`: shows a Modbus device's registers as each type.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use isotherm_core::Span;
use isotherm_hardware::Fault;
use isotherm_hardware::modbus::{
    Device, Field, Line, Link, Order, Parity, Reader, Serial, Table, Type,
};
use serde::Deserialize;
use serde::de::value;
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};
use crate::format::Format;
use crate::table;

/// The most addresses in one scan.
const MAX_ADDRESSES: usize = 4096;
/// How each register, alone or with the next, is shown.
const READINGS: [(&str, Type, Order); 6] = [
    ("u16", Type::U16, Order::Big),
    ("i16", Type::I16, Order::Big),
    ("i32", Type::I32, Order::Big),
    ("f32", Type::F32, Order::Big),
    ("i32 word_swap", Type::I32, Order::WordSwap),
    ("f32 word_swap", Type::F32, Order::WordSwap),
];

type Addresses = RangeInclusive<u16>;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading a Modbus device instead")]
#[group(id = "modbus", multiple = true, requires = "link", conflicts_with = "buses")]
#[command(group = clap::ArgGroup::new("link"))]
pub(super) struct Args {
    /// Its address, for Modbus TCP
    #[arg(long, value_name = "HOST:PORT", group = "link", value_parser = Link::tcp)]
    tcp: Option<Link>,
    /// Its serial port, for Modbus RTU
    #[arg(long, value_name = "PORT", group = "link")]
    serial: Option<PathBuf>,
    /// Bits a second on that port
    #[arg(long, default_value_t = Serial::usual_baud(), conflicts_with = "tcp")]
    baud: u32,
    /// none, even or odd
    #[arg(long, default_value = "none", value_parser = parity, conflicts_with = "tcp")]
    parity: Parity,
    /// 1 or 2
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "tcp")]
    stop_bits: u8,
    /// Its unit number
    #[arg(long, value_name = "N", default_value_t = 1)]
    unit: u8,
    /// How long it has to answer
    #[arg(long, default_value_t = Device::USUAL_TIMEOUT)]
    timeout: Span,
    /// Input registers to read, as 52 or 0-9 [default: 0-9, and holding registers 0-9]
    #[arg(long, value_name = "RANGE", value_parser = addresses, value_delimiter = ',')]
    input: Vec<Addresses>,
    /// Holding registers to read
    #[arg(long, value_name = "RANGE", value_parser = addresses, value_delimiter = ',')]
    holding: Vec<Addresses>,
    /// Coils to read
    #[arg(long, value_name = "RANGE", value_parser = addresses, value_delimiter = ',')]
    coil: Vec<Addresses>,
    /// Discrete inputs to read
    #[arg(long, value_name = "RANGE", value_parser = addresses, value_delimiter = ',')]
    discrete: Vec<Addresses>,
}

fn parity(name: &str) -> Result<Parity, value::Error> {
    Parity::deserialize(value::StrDeserializer::new(name))
}

fn addresses(text: &str) -> Result<Addresses, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.parse().ok().zip(last.parse().ok()).map(|(first, last)| first..=last);
    range.filter(|it| !it.is_empty()).ok_or("write it like 52 or 0-9, with addresses up to 65535")
}

impl Args {
    /// None unless one is named.
    pub(super) fn device(&self) -> Outcome<Option<Device>> {
        let &Self { baud, parity, stop_bits, unit, timeout, .. } = self;
        let link = match (self.tcp.clone(), &self.serial) {
            (Some(link), _) => link,
            (None, Some(port)) => {
                let serial = Serial { port: std::path::absolute(port)?, baud, parity, stop_bits };
                serial.check(unit).map_err(Failure::input)?;
                Link::Serial(serial)
            }
            (None, None) => return Ok(None),
        };
        let asked = [
            (Table::Input, &self.input),
            (Table::Holding, &self.holding),
            (Table::Coil, &self.coil),
            (Table::Discrete, &self.discrete),
        ];
        let mut ranges = Vec::from_iter(
            asked
                .into_iter()
                .flat_map(|(table, all)| all.iter().map(move |it| (table, it.clone()))),
        );
        if ranges.is_empty() {
            ranges = vec![(Table::Input, 0..=9), (Table::Holding, 0..=9)];
        }
        let fields =
            ranges.into_iter().flat_map(|(table, it)| it.map(move |at| Field::plain(table, at)));
        let fields = Vec::from_iter(fields.take(MAX_ADDRESSES + 1));
        if fields.len() > MAX_ADDRESSES {
            let message = format!("a scan reads at most {MAX_ADDRESSES} addresses");
            return Err(Failure::input(message).with_help("ask for a shorter range"));
        }
        Ok(Some(Device { link, unit, timeout, fields }))
    }
}

pub(super) fn run(device: Device, format: Format) -> Outcome {
    let failure =
        |Fault { reason, hint, .. }| Failure::other(reason).with_help(hint.unwrap_or_default());
    let mut reader = Reader::new(device);
    let values = reader.sample(&mut Line::default()).map_err(failure)?;
    let (mut found, mut refusals) = (Vec::new(), Vec::new());
    for (field, value) in reader.device().fields.iter().zip(values) {
        match value {
            Ok(word) => found.push((field, word as u16)),
            Err(fault) => refusals.push(fault),
        }
    }
    match (refusals.first(), refusals.len()) {
        (Some(first), _) if found.is_empty() => return Err(failure(first.clone())),
        (Some(first), count) => eprintln!("Refused {count} of the addresses; {}", first.reason),
        (None, _) => {}
    }
    let rows = Vec::from_iter(found.iter().map(|&(field, word)| {
        let is_next = |it: &Field| {
            (it.table, it.address.checked_sub(1)) == (field.table, Some(field.address))
        };
        let next = found.iter().find(|(it, _)| is_next(it)).map(|&(_, word)| word);
        let words = Vec::from_iter([word].into_iter().chain(next));
        let read = |(_, kind, order): (_, Type, _)| {
            let applies = !field.table.has_bits() || kind == Type::U16;
            let words = words.get(..kind.width().into()).filter(|_| applies)?;
            Field { kind, order, ..field.clone() }.decode(words).ok()
        };
        (field, word, READINGS.map(read))
    }));
    let text = match format {
        Format::Json => format!("{:#}\n", Value::from_iter(rows.iter().map(as_json))),
        Format::Table => as_table(&rows),
    };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

type Row<'a> = (&'a Field, u16, [Option<f64>; READINGS.len()]);

fn as_json((field, _, values): &Row) -> Value {
    let place =
        [("table".to_owned(), json!(field.table)), ("address".to_owned(), json!(field.address))];
    let values =
        READINGS.iter().zip(values).map(|((name, ..), it)| (name.replace(' ', "_"), json!(it)));
    Value::from_iter(place.into_iter().chain(values))
}

fn as_table(rows: &[Row]) -> String {
    let [a, b, c, d, e, f] = READINGS.map(|(name, ..)| name);
    let mut table = table::Table::headed(["address", "hex", a, b, c, d, e, f]);
    for (field, word, values) in rows {
        // A register that holds no float reads as a very large or a very small one.
        let [a, b, c, d, e, f] = values.map(|value| match value {
            Some(it) if it == 0.0 || (1e-6..1e12).contains(&it.abs()) => it.to_string(),
            Some(it) => format!("{it:.1e}"),
            None => String::new(),
        });
        let place = format!("{}: {}", field.table, field.address);
        table.row([&place, &format!("{word:#06x}"), &a, &b, &c, &d, &e, &f]);
    }
    table.to_string()
}
