//! Refuses any Unicorn but the one whose errors the harness knows.
//!
//! The crate `unicorn-engine` links a system's Unicorn where pkg-config finds one. This workspace
//! turns that off, but a crate that depends on `sidexit` does not read our Cargo configuration.

use std::io;
use std::ptr::null_mut;

/// What the library inside `unicorn-engine-sys` 2.1.5 calls itself.
const KNOWN: [u8; 3] = [2, 1, 4];

pub(super) fn check() -> io::Result<()> {
    // SAFETY: it writes through neither pointer if they are null.
    judge(unsafe { unicorn_engine::uc_version(null_mut(), null_mut()) })
}

/// `packed` has a byte each for the major, minor and patch numbers, and the release candidate.
fn judge(packed: u32) -> io::Result<()> {
    let [major, minor, patch, _] = packed.to_be_bytes();
    if [major, minor, patch] == KNOWN {
        return Ok(());
    }
    let known = KNOWN.map(|number| number.to_string()).join(".");
    Err(io::Error::other(format!(
        "this program is linked with Unicorn {major}.{minor}.{patch}, and sidexit knows the errors \
         of {known} alone; build it again with UNICORN_NO_PKG_CONFIG=1 set, which leaves out the \
         system's copy"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bundled_version_passes() {
        check().unwrap();
        for (packed, name) in
            [(0x0200_01ff, "2.0.1"), (0x0201_03ff, "2.1.3"), (0x0202_04ff, "2.2.4")]
        {
            let message = judge(packed).unwrap_err().to_string();
            assert!(message.contains(&format!("with Unicorn {name},")), "{message}");
        }
    }
}
