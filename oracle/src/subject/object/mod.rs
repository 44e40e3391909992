//! A loader for the relocatable ELF files that compilers write, on all three instruction sets.
//!
//! It reserves room for each section, applies the relocations to a copy, and writes that copy over
//! the room. What it does not know is a gap of ours, so each error is a [`Refusal::limit`].

mod relocate;
#[cfg(test)]
mod tests;
mod veneer;

use object::read::elf::{ElfFile64, ElfSection64};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex, SectionKind, SymbolIndex,
};

use super::{Refusal, Runtime};
use relocate::Relocation;

/// Where a file is loaded.
pub(super) trait Memory {
    /// Makes room for instructions, aligned to 16 bytes.
    fn reserve_code(&mut self, size: usize) -> Result<u64, Refusal>;
    /// Makes room for constants, aligned to 16 bytes.
    fn reserve_data(&mut self, size: usize) -> Result<u64, Refusal>;
    fn write(&mut self, address: u64, bytes: &[u8]);
    /// The address of a function that the file calls and does not define.
    fn function(&mut self, name: &str) -> Option<u64>;
}

impl Memory for Runtime<'_> {
    fn reserve_code(&mut self, size: usize) -> Result<u64, Refusal> {
        self.install(&vec![0; size])
    }

    fn reserve_data(&mut self, size: usize) -> Result<u64, Refusal> {
        self.install_data(&vec![0; size])
    }

    fn write(&mut self, address: u64, bytes: &[u8]) {
        self.patch(address, bytes);
    }

    fn function(&mut self, name: &str) -> Option<u64> {
        self.library_function(name)
    }
}

#[derive(Debug, thiserror::Error)]
enum Gap {
    #[error("{0}")]
    Unreadable(#[from] object::Error),
    #[error("the section {0} is writable")]
    Writable(String),
    #[error("the symbol {0} is unknown")]
    Symbol(String),
    #[error("a relocation is not against a symbol")]
    Target,
    #[error(transparent)]
    Relocation(#[from] relocate::Error),
}

impl From<Gap> for Refusal {
    fn from(gap: Gap) -> Refusal {
        Refusal::limit(format!("sidexit cannot load the compiler's object file: {gap}"))
    }
}

struct Loader<'a, M> {
    file: &'a ElfFile64<'a, LittleEndian>,
    memory: &'a mut M,
    /// The address of each section that is loaded.
    sections: Vec<(SectionIndex, u64)>,
    /// The veneer of each function that the file does not define.
    veneers: Vec<(SymbolIndex, u64)>,
}

/// Loads `file`, and gives the address of its symbol `entry`.
pub(super) fn load(file: &[u8], entry: &str, memory: &mut impl Memory) -> Result<u64, Refusal> {
    let file = ElfFile64::parse(file).map_err(Gap::from)?;
    let mut loader = Loader { file: &file, memory, sections: Vec::new(), veneers: Vec::new() };
    for section in file.sections() {
        loader.reserve(&section)?;
    }
    for symbol in file.symbols().filter(|symbol| symbol.is_undefined()) {
        let veneer = loader.veneer(symbol.name().map_err(Gap::from)?)?;
        loader.veneers.push((symbol.index(), veneer));
    }
    for (index, address) in loader.sections.clone() {
        loader.fill(index, address)?;
    }
    let symbol = file.symbol_by_name(entry).ok_or_else(|| Gap::Symbol(entry.into()))?;
    Ok(loader.address_of(symbol.index())?)
}

impl<M: Memory> Loader<'_, M> {
    fn reserve(&mut self, section: &ElfSection64<'_, '_, LittleEndian>) -> Result<(), Refusal> {
        let size = section.size() as usize;
        let alignment = section.align().max(1);
        let kind = match section.name() {
            // LLVM 14 puts small constants for RISC-V there.
            Ok(".sdata") => SectionKind::ReadOnlyData,
            _ => section.kind(),
        };
        let address = match kind {
            _ if size == 0 => return Ok(()),
            // Code that asks for more than 16 bytes of alignment does so only for speed.
            SectionKind::Text => self.memory.reserve_code(size)?,
            SectionKind::ReadOnlyData | SectionKind::ReadOnlyString => {
                let start = self.memory.reserve_data(size + alignment as usize - 1)?;
                start.next_multiple_of(alignment)
            }
            SectionKind::Data | SectionKind::UninitializedData => {
                return Err(Gap::Writable(section.name().map_err(Gap::from)?.into()).into());
            }
            _ => return Ok(()),
        };
        self.sections.push((section.index(), address));
        Ok(())
    }

    fn veneer(&mut self, name: &str) -> Result<u64, Refusal> {
        let function = self.memory.function(name).ok_or_else(|| Gap::Symbol(name.into()))?;
        let word = self.memory.reserve_data(8)?;
        self.memory.write(word, &function.to_le_bytes());
        let address = self.memory.reserve_code(veneer::SIZE)?;
        let code = veneer::code(self.file.architecture(), address, word).map_err(Gap::from)?;
        self.memory.write(address, &code);
        Ok(address)
    }

    fn fill(&mut self, index: SectionIndex, address: u64) -> Result<(), Gap> {
        let file = self.file;
        let section = file.section_by_index(index)?;
        let mut relocations = Vec::new();
        for (offset, relocation) in section.relocations() {
            let RelocationFlags::Elf { r_type: kind } = relocation.flags() else {
                unreachable!("the file is ELF")
            };
            let RelocationTarget::Symbol(symbol) = relocation.target() else {
                return Err(Gap::Target);
            };
            let target = self.address_of(symbol)?.wrapping_add_signed(relocation.addend());
            relocations.push(Relocation { kind, place: address + offset, target });
        }
        let mut bytes = section.data()?.to_vec();
        relocate::apply(file.architecture(), &relocations, address, &mut bytes)?;
        self.memory.write(address, &bytes);
        Ok(())
    }

    fn address_of(&self, index: SymbolIndex) -> Result<u64, Gap> {
        let symbol = self.file.symbol_by_index(index)?;
        let name = symbol.name()?;
        let address = match symbol.section_index() {
            Some(section) => {
                let loaded = self.sections.iter().find(|(index, _)| *index == section);
                loaded.map(|(_, start)| start + symbol.address())
            }
            None => self.veneers.iter().find(|veneer| veneer.0 == index).map(|veneer| veneer.1),
        };
        address.ok_or_else(|| Gap::Symbol(name.into()))
    }
}
