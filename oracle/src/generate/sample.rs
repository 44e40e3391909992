//! Keeps the frames at a few visits to blocks, as places to enter by OSR.

use sidexit_ir::{BlockId, Descr, Op};

use super::random_stream;
use crate::witness::interpreter::{Observer, Position, Val};

const SIZE: usize = 4;

/// A block, by its unit's step and its name, and the frame on entry to it.
#[derive(Debug)]
pub(super) struct Visit {
    pub step: usize,
    pub block: BlockId,
    pub frame: Vec<Val>,
}

/// Every visit is as likely to be kept, so inner loops are the likeliest.
#[derive(Debug)]
pub(super) struct Sample {
    /// Random bits for the choice.
    entropy: u64,
    visits: u64,
    pub taken: Vec<Visit>,
}

impl Sample {
    pub fn new(entropy: u64) -> Sample {
        Sample { entropy, visits: 0, taken: Vec::new() }
    }

    fn offer(&mut self, step: usize, block: BlockId, values: &[Val]) {
        self.visits += 1;
        let place = random_stream(self.entropy, self.visits).u64(..self.visits) as usize;
        if place >= SIZE {
            return;
        }
        // The visit that makes way gives its memory to the new one.
        let evicted = if self.taken.len() == SIZE { self.taken.pop() } else { None };
        let mut frame = evicted.map_or(Vec::new(), |old| old.frame);
        values.clone_into(&mut frame);
        self.taken.insert(place, Visit { step, block, frame });
    }
}

impl Observer for Option<Sample> {
    #[inline]
    fn op(&mut self, at: Position, op: &Op, values: &[Val]) {
        if let (&Descr::Block(block), Some(sample)) = (&op.descr, self) {
            sample.offer(at.step, block, values);
        }
    }
}
