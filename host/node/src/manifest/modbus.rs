//! A sensor's `modbus` key: a device, and where its values are.

use isotherm_core::Span;
use isotherm_hardware::modbus::{Device, Field, Link, Order, Serial, Table, Type};
use serde::Deserialize;

use super::feed::check_label;
use super::sensor::check_period;
use super::shape::{Entries, Numbers};
use super::{KeyPath, Mistake};

const MAX_FIELDS: usize = 4096;
const LONGEST_TIMEOUT: Span = Span::from_secs(60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `tcp` or `serial`, and `fields`")]
pub(super) struct WrittenDevice {
    tcp: Option<String>,
    serial: Option<Serial>,
    unit: Option<u8>,
    timeout: Option<Span>,
    /// For the fields that give none of their own.
    #[serde(default)]
    order: Order,
    #[serde(default)]
    invalid: Numbers,
    fields: Entries<WrittenField>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as {input: 1, type: i16, scale: 0.1}")]
struct WrittenField {
    input: Option<u16>,
    holding: Option<u16>,
    coil: Option<u16>,
    discrete: Option<u16>,
    #[serde(rename = "type")]
    kind: Option<Type>,
    order: Option<Order>,
    scale: Option<f64>,
    offset: Option<f64>,
    invalid: Option<Numbers>,
}

impl WrittenDevice {
    pub(super) fn check(self, path: &KeyPath) -> Result<Device, Mistake> {
        let (unit, timeout) =
            (self.unit.unwrap_or(1), self.timeout.unwrap_or(Device::USUAL_TIMEOUT));
        let link = match (&self.tcp, self.serial.clone()) {
            (Some(address), None) => {
                Link::tcp(address).map_err(|it| path.key("tcp").mistake(it))?
            }
            (None, Some(serial)) => {
                serial.check(unit).map_err(|it| path.key("serial").mistake(it))?;
                Link::Serial(serial)
            }
            _ => {
                let fix = "give it either `tcp: HOST:502` or `serial: {port: /dev/ttyUSB0}`";
                return Err(path.mistake(format!("a device is reached in one way; {fix}")));
            }
        };
        check_period(self.timeout, &path.key("timeout"))?;
        if timeout > LONGEST_TIMEOUT {
            let said = format!("this would hold up the line; make it {LONGEST_TIMEOUT} or less");
            return Err(path.key("timeout").mistake(said));
        }
        let path = path.key("fields");
        if !(1..=MAX_FIELDS).contains(&self.fields.0.len()) {
            let fix = "write one like `temperature: {input: 1, type: i16, scale: 0.1}`";
            return Err(path.mistake(format!("a device has 1 to {MAX_FIELDS} fields; {fix}")));
        }
        let field = |(quantity, field): &(String, WrittenField)| {
            check_label(quantity, "a quantity", &path.name(quantity))?;
            field.check(quantity, &self, &path.key(quantity))
        };
        let fields = self.fields.0.iter().map(field).collect::<Result<_, _>>()?;
        Ok(Device { link, unit, timeout, fields })
    }
}

impl WrittenField {
    fn check(&self, quantity: &str, of: &WrittenDevice, path: &KeyPath) -> Result<Field, Mistake> {
        let (table, address) = match (self.input, self.holding, self.coil, self.discrete) {
            (Some(address), None, None, None) => (Table::Input, address),
            (None, Some(address), None, None) => (Table::Holding, address),
            (None, None, Some(address), None) => (Table::Coil, address),
            (None, None, None, Some(address)) => (Table::Discrete, address),
            _ => {
                let fix = "give one of `input`, `holding`, `coil` and `discrete`";
                return Err(path.mistake(format!("a field has one address; {fix}")));
            }
        };
        let mut field = Field { quantity: quantity.to_owned(), ..Field::plain(table, address) };
        if table.has_bits() {
            let keys = [("type", self.kind.is_some()), ("order", self.order.is_some())];
            path.refuse_keys(&keys, "is for registers, and this is one bit; remove it")?;
        } else {
            (field.kind, field.order) =
                (self.kind.unwrap_or_default(), self.order.unwrap_or(of.order));
            field.invalid.clone_from(&of.invalid.0);
        }
        if address.checked_add(field.kind.width() - 1).is_none() {
            return Err(path.mistake("this runs past the last address, 65535; check it and `type`"));
        }
        (field.scale, field.offset) = (self.scale.unwrap_or(1.0), self.offset.unwrap_or(0.0));
        if !field.scale.is_normal() || !field.offset.is_finite() {
            let fix = "make `scale` and `offset` ordinary numbers, and `scale` other than 0";
            return Err(path.mistake(format!("this gives no useful value; {fix}")));
        }
        Ok(Field {
            invalid: self.invalid.as_ref().map_or(field.invalid, |it| it.0.clone()),
            ..field
        })
    }
}
