//! What an op reads or writes, as far as the generator must tell that apart.

use sidexit_ir::{Effect, Opcode, Place, Type};

/// What an op works on, where its `descr` does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    Str,
    Unicode,
    /// A field of an array's item.
    Interior,
    /// The pending exception.
    Exception,
}

impl Storage {
    pub fn of(opcode: Opcode) -> Option<Storage> {
        use Opcode::*;
        match opcode {
            Newstr | Strlen | Strgetitem | Strsetitem | Copystrcontent => Some(Storage::Str),
            Newunicode | Unicodelen | Unicodegetitem | Unicodesetitem | Copyunicodecontent => {
                Some(Storage::Unicode)
            }
            GetinteriorfieldGc | SetinteriorfieldGc => Some(Storage::Interior),
            SaveException | RestoreException | GuardException | GuardNoException => {
                Some(Storage::Exception)
            }
            _ => None,
        }
    }
}

pub(super) fn is_access(opcode: Opcode) -> bool {
    matches!(opcode.effect(), Effect::Read | Effect::Write)
}

/// Whether the op accesses an object at an index.
pub(super) fn takes_index(opcode: Opcode) -> bool {
    is_access(opcode)
        && opcode.info().args.starts_with(&[Place::Is(Type::Ref), Place::Is(Type::I64)])
}

/// Whether the two ops access the same kind of thing.
pub(super) fn share_places(one: Opcode, other: Opcode) -> bool {
    one.info().takes == other.info().takes && Storage::of(one) == Storage::of(other)
}
