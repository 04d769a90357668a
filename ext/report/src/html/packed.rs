//! The bulk of the page's data: columns of numbers that a script can use as they lie, and JSON, all compressed.

use base64::Engine;
use profile::compression::{Compression, compress};
use serde::Serialize;

#[derive(Clone, Default)]
pub struct Packed {
    bytes: Vec<u8>,
    /// Of each part: its name, the bytes of one number or 0 for JSON, where it starts, and its length in numbers or bytes.
    pub layout: Vec<(String, usize, usize, usize)>,
}

impl Packed {
    pub fn json(&mut self, name: &str, value: &impl Serialize) {
        let json = serde_json::to_vec(value).expect("the page's data has only string keys");
        self.layout.push((name.into(), 0, self.bytes.len(), json.len()));
        self.bytes.extend(json);
    }

    /// As the narrowest unsigned integers that hold them all, or else as floats.
    pub fn numbers<T: Into<f64>>(&mut self, name: &str, values: impl Iterator<Item = T> + Clone) {
        let width_of = |value: f64| match value as u32 {
            whole if f64::from(whole) != value => 8,
            ..=0xff => 1,
            0x100..=0xffff => 2,
            _ => 4,
        };
        let width = values.clone().map(|value| width_of(value.into())).max().unwrap_or(1);
        let start = self.bytes.len().next_multiple_of(width);
        self.bytes.resize(start, 0);
        for value in values.map(T::into) {
            match width {
                8 => self.bytes.extend(value.to_le_bytes()),
                _ => self.bytes.extend(&(value as u32).to_le_bytes()[..width]),
            }
        }
        self.layout.push((name.into(), width, start, (self.bytes.len() - start) / width));
    }

    /// Browsers read gzip, and not yet zstd.
    pub fn to_text(&self) -> String {
        let gzip = compress(Compression::Gzip(4), |out| out.write_all(&self.bytes)).expect("memory takes any bytes");
        base64::engine::general_purpose::STANDARD.encode(gzip)
    }
}
