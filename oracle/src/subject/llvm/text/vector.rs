//! The operations that move or combine lanes.

use super::Writer;
use super::term::{Shape, Term};
use crate::subject::function::{Compute, Operation, Spelling};

impl Writer<'_> {
    pub(super) fn vector(&mut self, compute: &Compute, args: &[Term]) -> Term {
        let result = Shape::from(compute.result.ty);
        match compute.operation {
            Operation::Splat => self.splat(&args[0], result, compute.spelling),
            Operation::GetLane => self.extract(&args[0], &args[1]),
            Operation::SetLane => self.insert(&args[0], &args[1], &args[2]),
            Operation::Shuffle => {
                let positions = self.function.constant(compute.args[2]);
                self.shuffle(&args[0], &args[1], positions.expect("the positions are constant"))
            }
            Operation::ReduceAdd => self.reduce("vector.reduce.add", args),
            Operation::ReduceAnd => self.reduce("vector.reduce.and", args),
            Operation::ReduceOr => self.reduce("vector.reduce.or", args),
            Operation::ReduceXor => self.reduce("vector.reduce.xor", args),
            other => unreachable!("{other:?} works lane by lane"),
        }
    }

    fn extract(&mut self, vector: &Term, position: &Term) -> Term {
        self.assign(vector.shape.with_lanes(1), format_args!("extractelement {vector}, {position}"))
    }

    fn insert(&mut self, vector: &Term, position: &Term, lane: &Term) -> Term {
        self.assign(vector.shape, format_args!("insertelement {vector}, {lane}, {position}"))
    }

    fn shuffle(&mut self, a: &Term, b: &Term, positions: &[u128]) -> Term {
        let lanes = positions.len() as u32;
        let mask = Term::constant(Shape::integer(32).with_lanes(lanes), positions);
        self.assign(a.shape.with_lanes(lanes), format_args!("shufflevector {a}, {b}, {mask}"))
    }

    fn splat(&mut self, lane: &Term, shape: Shape, spelling: Spelling) -> Term {
        let position = |index: u32| Term::splat(Shape::integer(64), index);
        let zero = Term::zero(shape);
        let mut vector = self.insert(&zero, &position(0), lane);
        if spelling.pick(2) == 0 {
            return self.shuffle(&vector, &zero, &vec![0; shape.lanes as usize]);
        }
        for index in 1..shape.lanes {
            vector = self.insert(&vector, &position(index), lane);
        }
        vector
    }

    fn reduce(&mut self, name: &str, args: &[Term]) -> Term {
        let lane = args[0].shape.with_lanes(1);
        let call = self.intrinsic_call(lane, name, &[args[0].shape], args);
        self.assign(lane, call)
    }
}
