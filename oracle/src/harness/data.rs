//! Loads what a case declares: structs, buffers, fixed objects and the answers of functions.

use std::io;
use std::ops::Range;

use rustix::mm::MprotectFlags;
use sidexit_ir::GlobalId;
use sidexit_ir::case::{Data, Step};

use super::Harness;
use crate::machine::arena::{self, PAGE};

impl Harness {
    /// Tells the machines of a step that is no code and no run. Gives the address of any data.
    pub(crate) fn declare(&mut self, step: &Step) -> io::Result<u64> {
        match *step {
            Step::Struct { parent, ref fields, .. } => {
                self.image.declare_struct(parent, fields);
                // Code that is compiled already reads the back end's table of parents.
                self.back_end_mut();
            }
            Step::Answers { function, ref answers, .. } => {
                self.native.world.set_answers(function, answers);
                self.emulated.world.set_answers(function, answers);
            }
            Step::Data { id, data, .. } => return self.add_data(id, data),
            _ => {}
        }
        Ok(0)
    }

    fn add_data(&mut self, id: GlobalId, data: Data) -> io::Result<u64> {
        let place = self.image.place(id, data);
        if let Data::Buffer(_) = data {
            self.close_page_behind(&place)?;
        }
        self.native.world.add_data(place.clone(), data);
        self.emulated.world.add_data(place.clone(), data);
        Ok(place.start)
    }

    /// Makes the CPU fault on an access just past the newest buffer.
    fn close_page_behind(&mut self, buffer: &Range<u64>) -> io::Result<()> {
        let memory = &self.native.world.memory;
        let position = self.image.placement.buffers.len() - 1;
        let guard = buffer.end - memory.base;
        // Small buffers always fall on the same pages, so most cases change nothing here.
        if self.guard_pages.get(position) == Some(&guard) {
            return Ok(());
        }
        self.guard_pages.truncate(position);
        let open_from = self.guard_pages.last().map_or(arena::BUFFERS.start, |last| last + PAGE);
        let open = MprotectFlags::READ | MprotectFlags::WRITE;
        memory.arena.protect(open_from..arena::BUFFERS.end, open)?;
        memory.arena.protect(guard..guard + PAGE, MprotectFlags::empty())?;
        self.guard_pages.push(guard);
        Ok(())
    }
}
