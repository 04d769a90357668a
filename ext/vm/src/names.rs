//! Builds names in a fixed buffer, and takes out what differs from one boot to the next.

/// Longer names and paths are cut.
pub const MAX_NAME: usize = 1024;

pub struct Name {
    bytes: [u8; MAX_NAME],
    len: usize,
}

impl Default for Name {
    fn default() -> Self {
        Self { bytes: [0; MAX_NAME], len: 0 }
    }
}

impl std::fmt::Write for Name {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}

impl Name {
    pub fn clear(&mut self) -> &mut Self {
        self.len = 0;
        self
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub fn push(&mut self, text: &[u8]) {
        let text = &text[..text.len().min(MAX_NAME - self.len)];
        self.bytes[self.len..self.len + text.len()].copy_from_slice(text);
        self.len += text.len();
    }

    /// Leaves out the addresses of `#<Class:0x000055d0c0de>`.
    pub fn push_without_addresses(&mut self, mut text: &[u8]) {
        text = &text[..text.len().min(2 * MAX_NAME)];
        while let Some(at) = text.windows(3).position(|window| window == b":0x") {
            let digits = text[at + 3..].iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
            let end = at + 3 + digits;
            self.push(&text[..if digits >= 8 { at } else { end }]);
            text = &text[end..];
        }
        self.push(text);
    }

    /// Leaves out addresses, and the numbers that Rails and Tilt put at the end of a template's method.
    pub fn push_label(&mut self, label: &[u8]) {
        self.push_without_addresses(without_template_suffix(label));
    }
}

/// The `block in ` or `rescue in block (2 levels) in ` at the start of a label, if any.
pub fn nesting_of(label: &[u8]) -> &[u8] {
    &label[..label.windows(4).rposition(|window| window == b" in ").map_or(0, |at| at + 4)]
}

/// The text before `_123`, if it ends so.
fn before_number(text: &[u8]) -> Option<&[u8]> {
    let digits = text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    text[..text.len() - digits].strip_suffix(b"_").filter(|_| digits > 0)
}

/// Rails appends `__<hash>_<object id>`, with a third underscore for a negative hash. Tilt appends `_<thread id>`.
fn without_template_suffix(label: &[u8]) -> &[u8] {
    let Some(rest) = before_number(label) else { return label };
    if rest.ends_with(b"__tilt") {
        return rest;
    }
    let method_starts_with_underscore =
        label.rsplit(|byte| b" #.".contains(byte)).next().is_some_and(|name| name[0] == b'_');
    match before_number(rest).and_then(|rest| rest.strip_suffix(b"_")) {
        Some(template) if method_starts_with_underscore => template.strip_suffix(b"_").unwrap_or(template),
        _ => label,
    }
}
