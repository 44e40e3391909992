//! The ops that allocate, load and store.

use sidexit_ir::{Descr, Op, Opcode};

use super::execute::Execution;
use super::heap::{Checked, narrowed, read_item, write_item};
use super::{Mark, Val};

impl Execution<'_> {
    pub(super) fn access(&mut self, op: &Op) -> Checked<()> {
        use Opcode::*;
        let mut args = [Val::default(); 5];
        for (slot, &arg) in args.iter_mut().zip(&op.args) {
            *slot = self.observable(self.read(arg))?;
        }
        let [first, second, third, ..] = args;
        let heap = &mut self.state.heap;
        let item = op.item(&heap.layouts);
        let class = op.array_class();
        let in_a_field =
            |value: Val| Val { bits: item.map_or(0, |item| narrowed(item, value.bits)), ..value };
        let result = match (op.opcode, &op.descr) {
            (New | NewWithVtable, &Descr::Struct(id)) => heap.new_struct(id)?,
            (GetfieldGc, &Descr::Field(owner, index)) => *heap.field(first, owner, index)?,
            (SetfieldGc, &Descr::Field(owner, index)) => {
                *heap.field(first, owner, index)? = in_a_field(second);
                return Ok(());
            }
            (GetinteriorfieldGc, &Descr::Field(_, index)) => {
                *heap.record_field(first, class, second, index)?
            }
            (SetinteriorfieldGc, &Descr::Field(_, index)) => {
                *heap.record_field(first, class, second, index)? = in_a_field(third);
                return Ok(());
            }
            (NewArray | NewArrayClear | Newstr | Newunicode, _) => {
                heap.allocate(class, first.bits as i64)?
            }
            (ArraylenGc | Strlen | Unicodelen, _) => Val::plain(heap.length(first, class)? as u64),
            (GetarrayitemGc | Strgetitem | Unicodegetitem, _) => {
                heap.get_item(first, class, second)?
            }
            (SetarrayitemGc | Strsetitem | Unicodesetitem, _) => {
                return heap.set_item(first, class, second, third);
            }
            (Copystrcontent | Copyunicodecontent, _) => {
                let bytes = heap.copy_string(class, args)?;
                return self.spend(bytes / 16);
            }
            _ => unreachable!("{} is no access", op.opcode.name()),
        };
        self.set(op.result, result);
        Ok(())
    }

    /// A load or a store at any alignment, in a buffer or among an object's items.
    pub(super) fn access_bytes(&mut self, op: &Op) -> Checked<()> {
        let item = match op.descr {
            Descr::Item(item) => item,
            Descr::Exact(ty) => return self.access_exactly(op, ty),
            _ => unreachable!("{} has an item type", op.opcode.name()),
        };
        let stored = op.result.is_none().then(|| self.expose(op.args[2])).transpose()?;
        let bytes = match op.args[..] {
            [object, index, .., scale, offset] => {
                let number =
                    |operand| self.observable(self.read(operand)).map(|value| value.bits as i64);
                let at = number(index)?.wrapping_mul(number(scale)?).wrapping_add(number(offset)?);
                let object = self.read(object);
                self.state.heap.item_bytes(object, at, item.size())?
            }
            _ => self.raw(self.read(op.args[0]), self.read(op.args[1]), item.size())?,
        };
        if let Some(stored) = stored {
            write_item(bytes, stored);
        }
        let loaded = read_item(bytes, item);
        self.set(op.result, loaded);
        Ok(())
    }

    pub(super) fn raw(&mut self, base: Val, offset: Val, size: u32) -> Checked<&mut [u8]> {
        let (bytes, buffer) = self.state.heap.raw(base.bits.wrapping_add(offset.bits), size)?;
        let marks = [base.mark, offset.mark];
        if self.limits.portable
            && !(marks.contains(&Mark::Address(buffer)) && marks.contains(&Mark::Plain))
        {
            return Err("the access depends on where a buffer lies".into());
        }
        Ok(bytes)
    }
}
