//! Tells whether a source file is still the one that was profiled.

/// Eight hex digits. A byte order mark, the kind of line ending and space at the end do not count, as they move no line.
pub fn source_digest(text: &[u8]) -> String {
    let mut sum = flate2::Crc::new();
    for line in text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text).trim_ascii_end().split(|&byte| byte == b'\n') {
        sum.update(line.trim_ascii_end());
        sum.update(b"\n");
    }
    format!("{:08x}", sum.sum())
}
