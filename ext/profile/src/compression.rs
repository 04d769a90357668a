//! The one place where bytes are compressed or decompressed.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Read, Write};
use std::str::FromStr;

use zstd::zstd_safe::CParameter::{ChainLog, HashLog, WindowLog};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    None,
    Gzip,
    Zstd,
}

impl Encoding {
    /// No pprof starts with either magic number, so the first bytes tell.
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Zstd,
            _ => Self::None,
        }
    }
}

/// An encoding with its level, written `none`, `gzip[-N]` or `zstd[-N]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip(u8),
    Zstd(u8),
}

impl Compression {
    pub const GZIP: Self = Self::Gzip(2);
    pub const ZSTD: Self = Self::Zstd(1);

    pub fn encoding(self) -> Encoding {
        match self {
            Self::None => Encoding::None,
            Self::Gzip(_) => Encoding::Gzip,
            Self::Zstd(_) => Encoding::Zstd,
        }
    }
}

impl FromStr for Compression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let parsed = match lower.split_once('-').map(|(name, level)| (name, level.parse())) {
            None if lower == "none" => Some(Self::None),
            None if lower == "gzip" => Some(Self::GZIP),
            None if lower == "zstd" => Some(Self::ZSTD),
            Some(("gzip", Ok(level @ 1..=9))) => Some(Self::Gzip(level)),
            Some(("zstd", Ok(level @ 1..=22))) => Some(Self::Zstd(level)),
            _ => None,
        };
        parsed.ok_or_else(|| format!("{text:?} is not none, gzip, gzip-1 to gzip-9, zstd, or zstd-1 to zstd-22"))
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => write!(out, "none"),
            Self::Gzip(level) => write!(out, "gzip-{level}"),
            Self::Zstd(level) => write!(out, "zstd-{level}"),
        }
    }
}

/// Fails with [`io::ErrorKind::FileTooLarge`] as soon as the result would pass `limit` bytes.
pub fn decompress(bytes: &[u8], limit: usize) -> io::Result<Cow<'_, [u8]>> {
    let read = |decoder: &mut dyn Read| {
        let mut plain = Vec::new();
        decoder.take((limit as u64).saturating_add(1)).read_to_end(&mut plain).map(|_| Cow::Owned(plain))
    };
    let plain = match Encoding::of(bytes) {
        Encoding::None => Cow::Borrowed(bytes),
        Encoding::Gzip => read(&mut flate2::bufread::MultiGzDecoder::new(bytes))?,
        Encoding::Zstd => read(&mut zstd::Decoder::with_buffer(bytes)?)?,
    };
    if plain.len() > limit {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("more than {limit} bytes when decompressed")));
    }
    Ok(plain)
}

/// Turns bytes in any encoding into the wanted one. Bytes that already have it pass through untouched.
pub fn transcode(bytes: &[u8], wanted: Compression, limit: usize) -> io::Result<Cow<'_, [u8]>> {
    if Encoding::of(bytes) == wanted.encoding() {
        return Ok(Cow::Borrowed(bytes));
    }
    let plain = decompress(bytes, limit)?;
    match wanted {
        Compression::None => Ok(plain),
        _ => compress(wanted, |out| out.write_all(&plain)).map(Cow::Owned),
    }
}

/// Compresses what `produce` writes as it comes, so that the whole is never held uncompressed.
pub fn compress(wanted: Compression, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Vec<u8>> {
    match wanted {
        Compression::None => {
            let mut plain = Vec::new();
            produce(&mut plain).map(|()| plain)
        }
        Compression::Gzip(level) => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(level.into()));
            produce(&mut encoder).and_then(|()| encoder.finish())
        }
        Compression::Zstd(level) => {
            let mut encoder = zstd::Encoder::new(Vec::new(), level.into())?;
            // Not knowing the size, the highest levels would take hundreds of megabytes for their tables.
            if level > 9 {
                [WindowLog(22), ChainLog(21), HashLog(21)]
                    .into_iter()
                    .try_for_each(|log| encoder.set_parameter(log))?;
            }
            produce(&mut encoder).and_then(|()| encoder.finish())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: [&str; 7] = ["none", "gzip", "gzip-1", "gzip-9", "zstd", "zstd-3", "zstd-19"];

    fn plain() -> Vec<u8> {
        (0..20_000u32).flat_map(|number| (number % 251).to_le_bytes()).collect()
    }

    #[test]
    fn every_pair_round_trips_and_none_is_compressed_twice() {
        let (plain, all) = (plain(), ALL.map(|text| text.parse::<Compression>().unwrap()));
        for (from, to) in all.into_iter().flat_map(|from| all.map(|to| (from, to))) {
            let input = transcode(&plain, from, usize::MAX).unwrap();
            let output = transcode(&input, to, usize::MAX).unwrap();
            assert_eq!(Encoding::of(&output), to.encoding(), "{from} to {to}");
            assert_eq!(decompress(&output, usize::MAX).unwrap(), plain, "{from} to {to}");
            assert_eq!(matches!(output, Cow::Borrowed(_)), from.encoding() == to.encoding(), "{from} to {to}");
        }
    }

    #[test]
    fn refuses_what_is_too_large_or_cut_short() {
        let plain = plain();
        for compression in [Compression::GZIP, Compression::ZSTD] {
            let packed = transcode(&plain, compression, usize::MAX).unwrap();
            assert!(decompress(&packed, plain.len()).is_ok());
            assert_eq!(decompress(&packed, plain.len() - 1).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
            assert!(decompress(&packed[..packed.len() - 5], usize::MAX).is_err());
        }
    }

    #[test]
    fn reads_names_and_levels() {
        assert_eq!(" GZip-9\r".parse(), Ok(Compression::Gzip(9)));
        for text in ["", "gzip-0", "gzip-10", "zstd-23", "zstd-", "none-1", "lz4"] {
            assert!(text.parse::<Compression>().is_err(), "{text}");
        }
    }
}
